-- +goose Up

-- Who holds a run, and until when by the database's clock.
CREATE TABLE leases (
    run_id  TEXT PRIMARY KEY,
    process TEXT NOT NULL,
    token   TEXT NOT NULL,             -- one for each time that a run is taken
    expires TIMESTAMPTZ NOT NULL
) WITH (fillfactor = 50);

-- Each set of needs has a River queue, which the workers that meet them join.
CREATE TABLE routes (
    queue TEXT PRIMARY KEY,
    needs JSONB NOT NULL
);

-- The River job that was last inserted for a run.
CREATE TABLE dispatches (
    run_id TEXT PRIMARY KEY,
    queue  TEXT NOT NULL,
    job_id BIGINT NOT NULL
);

CREATE TABLE workers (
    id    TEXT PRIMARY KEY,
    seen  TIMESTAMPTZ NOT NULL,
    about JSONB NOT NULL
);
