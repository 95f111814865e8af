-- 0.1.0 stored the output of our own commands. This has `own_copies.remove` look for it.
INSERT INTO meta SELECT 'own_copies_after', '0' WHERE EXISTS (SELECT 1 FROM messages);
