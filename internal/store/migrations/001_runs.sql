-- Every statement here must be one that both SQLite and Postgres accept.

-- +goose Up
CREATE TABLE runs (
    id      TEXT PRIMARY KEY,
    created BIGINT NOT NULL,           -- Unix microseconds
    kind    TEXT NOT NULL,
    status  TEXT NOT NULL,
    parent  TEXT,
    epoch   BIGINT NOT NULL,           -- rises with each new owner
    owner   TEXT NOT NULL,
    due     BIGINT,                    -- when a worker is to take it, if nobody holds it
    stopped BIGINT,                    -- when it ended or began to wait
    turns   BIGINT NOT NULL,           -- spent or reserved, for a budget that runs share
    tokens  BIGINT NOT NULL,
    cost    DOUBLE PRECISION NOT NULL,
    summary TEXT NOT NULL,             -- ahead of state, so that a list reads no further
    state   TEXT NOT NULL
);
CREATE INDEX runs_by_age ON runs (created, id);
CREATE INDEX runs_by_status ON runs (status, created, id);
CREATE INDEX runs_by_kind ON runs (kind, created, id);
CREATE INDEX runs_by_due ON runs (due, id) WHERE due IS NOT NULL;
CREATE INDEX runs_by_stop ON runs (stopped) WHERE stopped IS NOT NULL;
CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;

-- Settings and steps have rows of their own, so that a transition rewrites
-- neither a long ticket nor the history of other steps.
CREATE TABLE settings (
    run_id TEXT PRIMARY KEY,
    body   TEXT NOT NULL
);
CREATE TABLE steps (
    run_id TEXT NOT NULL,
    place  INTEGER NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (run_id, place)
);

-- A row holds consecutive events: see batch.go.
CREATE TABLE events (
    run_id    TEXT NOT NULL,
    last_seq  BIGINT NOT NULL,
    first_seq BIGINT NOT NULL,
    body      BYTEA NOT NULL,
    PRIMARY KEY (run_id, last_seq)
);

-- Requests from other processes to a run's owner.
CREATE TABLE signals (
    run_id TEXT NOT NULL,
    sent   BIGINT NOT NULL,            -- Unix nanoseconds
    kind   TEXT NOT NULL,
    body   BYTEA NOT NULL,
    PRIMARY KEY (run_id, sent)
);

-- The running total of conversations whose agent reports nothing else.
CREATE TABLE conversations (
    id    TEXT PRIMARY KEY,
    total TEXT NOT NULL
);

-- Small values that the store's processes share for a week.
CREATE TABLE memos (
    name    TEXT PRIMARY KEY,
    created BIGINT NOT NULL,           -- Unix microseconds
    body    TEXT NOT NULL
);
CREATE INDEX memos_by_age ON memos (created);
