-- When `stated_at` last changed on this machine, by this machine's clock. It tells which rules
-- were here when a prompt was typed, however wrong the clock that dated them.
ALTER TABLE rules ADD COLUMN arrived_at INTEGER NOT NULL DEFAULT 0;
UPDATE rules SET arrived_at = min(stated_at, CAST(strftime('%s') AS INTEGER) * 1000);
