-- Both tables hold only what is derived from the records. The broker fills the new one.
DROP TABLE audit_index;

CREATE TABLE audit_summaries (
    block    {key} PRIMARY KEY,
    earliest BIGINT NOT NULL,
    latest   BIGINT NOT NULL,
    entries  {bytes} NOT NULL,
    texts    {bytes} NOT NULL
);
