-- A queue as version 1 left it when it was killed. Every later release must open this, so it is
-- never edited.
PRAGMA application_id = 1298754668;
PRAGMA user_version = 1;
CREATE TABLE jobs (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  idempotency_key TEXT UNIQUE,
  state TEXT NOT NULL DEFAULT 'queued',
  priority INTEGER NOT NULL,
  size INTEGER NOT NULL DEFAULT 0,
  is_cancelled INTEGER NOT NULL DEFAULT 0,
  has_begun INTEGER NOT NULL DEFAULT 0,
  created REAL NOT NULL,
  started REAL,
  ended REAL,
  preset TEXT,
  input TEXT,
  output TEXT NOT NULL,
  items INTEGER NOT NULL,
  error_kind TEXT,
  error TEXT,
  body TEXT NOT NULL,
  preset_text TEXT NOT NULL,
  report TEXT
);
CREATE INDEX next_to_run ON jobs (size, priority DESC, number) WHERE state = 'queued';
CREATE INDEX by_state ON jobs (state, number);
CREATE INDEX by_end ON jobs (ended) WHERE ended IS NOT NULL;

INSERT INTO jobs VALUES
  (1, 'ended', 'k', 'done', 0, 0, 0, 1, 4e9, 4e9, 4e9, NULL, 'in.tif', 'a.tif', 1, NULL,
   NULL, 'input: in.tif' || char(10) || 'output: a.tif', '', '{"version": 1}'),
  (2, 'was-cancelled', NULL, 'running', 0, 0, 1, 1, 1e9, 1e9, NULL, NULL, 'in.tif', 'x.tif', 1, NULL,
   NULL, '{input: in.tif, output: x.tif}', '', NULL),
  (3, 'was-running', NULL, 'running', 0, 2, 0, 1, 1e9, 1e9, NULL, NULL, 'in.tif', 'b.tif', 1, NULL,
   NULL, '{job: "input: in.tif", output: b.tif}', '', NULL),
  (4, 'was-queued', NULL, 'queued', 5, 0, 0, 0, 1e9, NULL, NULL, 'add', 'in.tif', 'c.tif', 1, NULL,
   NULL, '{preset: add, input: in.tif, output: c.tif, vars: {amount: 4}}',
   '{stages: [expr: v + $amount], output: {type: uint8}}', NULL);
