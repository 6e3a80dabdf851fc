-- Times are microseconds since 1970, and 0 for none. {key} and {bytes} are each database's
-- own type for a 64-bit row key and for binary data. A line that starts with {shared} is only
-- for a database that several brokers write to.

CREATE TABLE approvals (
    id         TEXT PRIMARY KEY,
    agent      TEXT NOT NULL,
    scope      TEXT NOT NULL,
    status     TEXT NOT NULL,
    used       BOOLEAN NOT NULL,
    human_only BOOLEAN NOT NULL,
    created    BIGINT NOT NULL,
    expires    BIGINT NOT NULL,
    responded  BIGINT NOT NULL,
    decided_by TEXT NOT NULL,
    reason     TEXT NOT NULL,
    digest     TEXT NOT NULL,
    held       BOOLEAN NOT NULL, -- the request and the body are still kept
    settled    BOOLEAN NOT NULL DEFAULT FALSE, -- the audit log tells why it let nothing run
    body       TEXT NOT NULL,
    body_size  BIGINT NOT NULL,
    grants     {bytes},
    shown      {bytes},
    brief      {bytes}, -- for a list of pending approvals; dropped with the request
    request    {bytes}
);
CREATE INDEX approvals_held ON approvals (agent) WHERE held;
CREATE INDEX approvals_unsettled ON approvals (expires) WHERE NOT settled AND NOT used;
CREATE INDEX approvals_responded ON approvals (responded);

CREATE TABLE chunks (
    body    TEXT NOT NULL,
    start   BIGINT NOT NULL,
    created BIGINT NOT NULL,
    data    {bytes} NOT NULL,
    PRIMARY KEY (body, start)
);

CREATE TABLE grants (
    id      TEXT PRIMARY KEY,
    agent   TEXT NOT NULL,
    scope   TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    reason  TEXT NOT NULL,
    covers  TEXT NOT NULL
);

CREATE TABLE identities (
    kind     TEXT NOT NULL,
    name     TEXT NOT NULL,
    key_hash TEXT NOT NULL UNIQUE,
    created  BIGINT NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TABLE pairing_codes (
    code_hash TEXT PRIMARY KEY,
    kind      TEXT NOT NULL,
    name      TEXT NOT NULL,
    expires   BIGINT NOT NULL
);

CREATE TABLE locks (
    agent   TEXT PRIMARY KEY,
    created BIGINT NOT NULL,
    reason  TEXT NOT NULL
);

CREATE TABLE taints (
    agent   TEXT PRIMARY KEY,
    expires BIGINT NOT NULL,
    passage TEXT NOT NULL
);

CREATE TABLE hits (
    name    TEXT NOT NULL,
    n       BIGINT NOT NULL,
    at      BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (name, n)
);

-- started is TRUE or NULL, and NULLs never collide: an action has one start and any other records.
CREATE TABLE audit (
    seq     {key} PRIMARY KEY,
    chain   TEXT NOT NULL,
    action  TEXT,
    started BOOLEAN,
    line    TEXT NOT NULL
);
CREATE UNIQUE INDEX audit_action ON audit (action, started);
{shared}CREATE INDEX audit_chain ON audit (chain, seq);

CREATE TABLE audit_index (
    part  TEXT NOT NULL,
    block BIGINT NOT NULL,
    data  {bytes} NOT NULL,
    PRIMARY KEY (part, block)
);
