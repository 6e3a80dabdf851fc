-- What a list of pending approvals shows. It is dropped with the request.
ALTER TABLE approvals ADD COLUMN brief {bytes};
UPDATE approvals SET brief = shown WHERE held;

-- Set once the audit log tells why an approval let nothing run.
ALTER TABLE approvals ADD COLUMN settled BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX approvals_unsettled ON approvals (expires) WHERE NOT settled AND NOT used;
