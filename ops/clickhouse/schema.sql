-- The table for --events-clickhouse. docs/events.md describes the columns.
CREATE DATABASE IF NOT EXISTS shortring;

-- A retried insert repeats rows. They agree in the sorting key, which ends in the id,
-- so merges remove them in time, and FINAL does at once.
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
