-- A share begins as an offer, and moves to `shares` when its reader accepts it. An offer holds the
-- reader's name and no user's id, so that it looks the same whether or not that user exists.
CREATE TABLE offers (
    id TEXT PRIMARY KEY,
    owner_id BIGINT NOT NULL,
    reader TEXT NOT NULL,
    project TEXT NOT NULL,
    scope TEXT NOT NULL,
    declined BIGINT NOT NULL, -- 1 hides it from the reader. The owner is not told
    UNIQUE (owner_id, project, reader)
);
CREATE INDEX offers_by_reader ON offers (reader);

-- Nobody accepted the shares that exist. Each gets another id, its halves swapped, so that every
-- client drops its copy and reads the share from its beginning once it is accepted.
INSERT INTO offers (id, owner_id, reader, project, scope, declined)
SELECT substr(shares.id, 17) || substr(shares.id, 1, 16), owner_id, name, project, scope, 0
FROM shares JOIN users ON users.id = reader_id;
DELETE FROM withdrawals;
DELETE FROM shares;

-- Hashes of the remotes that the project had when the share was accepted, between spaces.
ALTER TABLE shares ADD COLUMN remotes TEXT NOT NULL DEFAULT '';

-- Owners whose offers a reader is not shown, also by name. Written under the reader's lock.
CREATE TABLE refused_owners (
    reader_id BIGINT NOT NULL,
    owner TEXT NOT NULL,
    PRIMARY KEY (reader_id, owner)
) WITHOUT ROWID;
INSERT INTO refused_owners (reader_id, owner)
SELECT reader_id, name FROM refusals JOIN users ON users.id = owner_id;
DROP TABLE refusals;
