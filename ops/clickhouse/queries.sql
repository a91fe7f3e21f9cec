-- These are example queries for the table in schema.sql. FINAL leaves out the duplicate rows of a retried insert.

-- One link's clicks, visitors and bots, by day.
SELECT toDate(time) AS day, countIf(bot = 0) AS clicks, uniqIf(visitor, visitor != '') AS visitors, countIf(bot = 1) AS bots
FROM shortring.clicks FINAL
WHERE domain = '' AND key = 'blog' AND time >= now() - INTERVAL 30 DAY
GROUP BY day
ORDER BY day;

-- The week's top links.
SELECT domain, key, count() AS clicks, uniqIf(visitor, visitor != '') AS visitors
FROM shortring.clicks FINAL
WHERE bot = 0 AND time >= now() - INTERVAL 7 DAY
GROUP BY domain, key
ORDER BY clicks DESC
LIMIT 20;

-- One link's top referrers.
SELECT referrer, count() AS clicks
FROM shortring.clicks FINAL
WHERE domain = '' AND key = 'blog' AND bot = 0
GROUP BY referrer
ORDER BY clicks DESC
LIMIT 20;

-- Clicks by country and device together. The built-in statistics show each of these only by itself.
SELECT country, device, browser, system, count() AS clicks
FROM shortring.clicks FINAL
WHERE bot = 0 AND time >= now() - INTERVAL 30 DAY
GROUP BY country, device, browser, system
ORDER BY clicks DESC
LIMIT 50;

-- Clicks and bots on all links, by hour.
SELECT toStartOfHour(time) AS hour, countIf(bot = 0) AS clicks, countIf(bot = 1) AS bots
FROM shortring.clicks FINAL
WHERE time >= now() - INTERVAL 2 DAY
GROUP BY hour
ORDER BY hour;

-- The month's visitors, and how many of them came on more than one day.
SELECT count() AS visitors, countIf(days > 1) AS came_back
FROM
(
    SELECT visitor, uniqExact(toDate(time)) AS days
    FROM shortring.clicks FINAL
    WHERE visitor != '' AND time >= now() - INTERVAL 30 DAY
    GROUP BY visitor
);

-- The branches of one link's A/B test, by device.
SELECT branch, device, count() AS clicks, uniqIf(visitor, visitor != '') AS visitors
FROM shortring.clicks FINAL
WHERE domain = '' AND key = 'blog' AND branch != ''
GROUP BY branch, device
ORDER BY branch, clicks DESC;
