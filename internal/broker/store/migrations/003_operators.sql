ALTER TABLE identities ADD COLUMN role TEXT NOT NULL DEFAULT '';
ALTER TABLE pairing_codes ADD COLUMN role TEXT NOT NULL DEFAULT '';

-- key_hash is that of the operator's identity, or empty for the admin key.
CREATE TABLE sign_ins (
    secret_hash TEXT PRIMARY KEY,
    key_hash    TEXT NOT NULL,
    expires     BIGINT NOT NULL
);

CREATE TABLE outputs (
    action  TEXT PRIMARY KEY,
    agent   TEXT NOT NULL,
    expires BIGINT NOT NULL,
    data    {bytes} NOT NULL
);
CREATE INDEX outputs_agent ON outputs (agent, expires);

-- A summary now holds each record's outcome and parent. The broker builds them again.
DELETE FROM audit_summaries;
