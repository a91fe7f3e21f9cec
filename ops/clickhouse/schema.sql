-- The table for --events-clickhouse. docs/events.md describes the columns.
CREATE DATABASE IF NOT EXISTS shortring;

-- A retried insert writes duplicate rows. Duplicates have the same sorting key, which ends in the event's id, so
-- ClickHouse's background merges remove them eventually. A query with FINAL leaves them out at once.
CREATE TABLE IF NOT EXISTS shortring.clicks
(
    id String,
    time DateTime('UTC'),
    millisecond UInt16,
    domain String,
    key String,
    bot UInt8,
    visitor String,
    country String,
    referrer String,
    device String,
    browser String,
    system String,
    branch String
)
ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(time)
ORDER BY (domain, key, time, id);
