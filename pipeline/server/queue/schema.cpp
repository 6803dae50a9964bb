#include "server/queue/schema.hpp"

#include "core/error.hpp"

namespace millrace::server {
namespace {

constexpr int queue_version = 1;
constexpr int application_id = 0x4d696c6c;  // "Mill"

/// The long columns come last, so that a list need not read past them.
constexpr const char* queue_tables = R"(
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
)";

}  // namespace

Database open_queue_file(const std::filesystem::path& file) {
  Database database(file);
  const auto number = [&](const char* sql) { return database.query(sql).at(0).front().get<int>(); };
  if (number("SELECT count(*) FROM sqlite_schema") == 0) {
    database.execute(
        fmt::format("BEGIN; {} PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                    queue_tables, application_id, queue_version));
  }
  if (number("PRAGMA application_id") != application_id) {
    fail(ErrorKind::file, "{}: this database is not Millrace's; choose another --state",
         file.string());
  }
  if (const int version = number("PRAGMA user_version"); version != queue_version) {
    fail(ErrorKind::file, "{}: version {} of the queue needs a newer Millrace; this one reads {}",
         file.string(), version, queue_version);
  }
  database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  return database;
}

}  // namespace millrace::server
