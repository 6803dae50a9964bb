#include "server/queue/queue.hpp"

#include <limits>
#include <utility>

#include "core/error.hpp"
#include "server/http_error.hpp"
#include "server/system.hpp"

namespace millrace::server {
namespace {

constexpr int queue_version = 1;
constexpr int application_id = 0x4d696c6c;  // "Mill"

/// The long columns come last, so that listing jobs need not read them.
constexpr const char* queue_schema = R"(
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

/// Opens the queue's file, and creates its table if it is new. Throws ErrorKind::file, and changes
/// nothing, if the file belongs to another program or to a later version.
Database open_queue_file(const std::filesystem::path& file) {
  Database database(file);
  const auto number = [&](const char* sql) { return database.query(sql).at(0).front().get<int>(); };
  if (number("SELECT count(*) FROM sqlite_schema") == 0) {
    database.execute(
        fmt::format("BEGIN; {} PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                    queue_schema, application_id, queue_version));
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

constexpr std::string_view record_columns = R"(
  id, state, priority, preset, input, output, items, error, error_kind,
  strftime('%Y-%m-%dT%H:%M:%fZ', created, 'unixepoch') AS created,
  strftime('%Y-%m-%dT%H:%M:%fZ', started, 'unixepoch') AS started,
  strftime('%Y-%m-%dT%H:%M:%fZ', ended, 'unixepoch') AS ended)";

/// Requeues running jobs, or ends those that were cancelled. ?1 is the current time. A caller may
/// append a condition.
constexpr std::string_view requeue_sql = R"(
  UPDATE jobs SET state = iif(is_cancelled, 'cancelled', 'queued'), started = NULL,
    ended = iif(is_cancelled, ?1, NULL)
  WHERE state = 'running')";

const char* error_kind_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::job:
    case ErrorKind::kernel:
      return "job";
    case ErrorKind::file:
      return "file";
    case ErrorKind::device:
      return "device";
    case ErrorKind::budget:
      return "budget";
    default:
      return "internal";
  }
}

double unix_time_s() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

Queue::Queue(const std::filesystem::path& file, std::int64_t max_unfinished)
    : max_unfinished_(max_unfinished), database_(open_queue_file(file)) {
  database_.query(std::string(requeue_sql), {unix_time_s()});
  for (const Json& row : database_.query("SELECT state, count(*) AS n FROM jobs GROUP BY state")) {
    counts_.current[row["state"]] = row["n"];
  }
}

/// Runs a statement whose change must survive a power cut. Other changes survive a killed process,
/// and losing one in a power cut only makes a job run again.
std::vector<Json> Queue::query_durably(const std::string& sql, const std::vector<Json>& values) {
  database_.execute("PRAGMA synchronous = FULL");
  std::vector<Json> rows = database_.query(sql, values);
  database_.execute("PRAGMA synchronous = NORMAL");
  return rows;
}

void Queue::count_transition(const std::string& from, const std::string& to) {
  --counts_.current[from];
  ++counts_.current[to];
  if (to != "queued" && to != "running") {
    ++counts_.ended[to];
  }
}

std::optional<std::string> Queue::find_duplicate_locked(const Entry& entry) {
  const std::vector<Json> rows = database_.query(
      "SELECT id, body FROM jobs WHERE idempotency_key = ?", {text_or_null(entry.idempotency_key)});
  if (!rows.empty()) {
    if (rows[0]["body"] != entry.body) {
      reject(409, "this Idempotency-Key is that of job {}, which had another body; use a new key",
             rows[0]["id"].get<std::string>());
    }
    return rows[0]["id"];
  }
  if (counts_.current["queued"] + counts_.current["running"] >= max_unfinished_) {
    reject(429, "the queue is full, with {} unfinished jobs; try again later", max_unfinished_);
  }
  return std::nullopt;
}

std::optional<std::string> Queue::find_duplicate(const Entry& entry) {
  const std::scoped_lock lock(mutex_);
  return find_duplicate_locked(entry);
}

std::string Queue::add(const Entry& entry) {
  const std::scoped_lock lock(mutex_);
  if (const std::optional<std::string> id = find_duplicate_locked(entry)) {
    return *id;
  }
  std::string id = random_id();
  query_durably(
      "INSERT INTO jobs (id, idempotency_key, priority, created, preset, input, output, items, "
      "body, preset_text) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {id, text_or_null(entry.idempotency_key), entry.priority, unix_time_s(),
       text_or_null(entry.preset), text_or_null(entry.input), entry.output, entry.items, entry.body,
       entry.preset_text});
  ++counts_.current["queued"];
  queued_[0].notify_one();
  return id;
}

Json Queue::row_of(const std::string& id, std::string_view columns) {
  std::vector<Json> rows =
      database_.query(fmt::format("SELECT {} FROM jobs WHERE id = ?", columns), {id});
  if (rows.empty()) {
    reject(404, "there is no job {}; its record may have expired", job::in_quotes(id));
  }
  return std::move(rows[0]);
}

Json Queue::find(const std::string& id) {
  std::unique_lock lock(mutex_);
  Json record = row_of(id, fmt::format("{}, report", record_columns));
  lock.unlock();
  if (Json& report = record["report"]; !report.is_null()) {
    report = Json::parse(report.get_ref<const std::string&>());
  }
  return record;
}

bool Queue::cancel(const std::string& id, std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  const Json state = row_of(id, "state")["state"];
  if (state == "queued") {
    query_durably("UPDATE jobs SET state = 'cancelled', ended = ? WHERE id = ?",
                  {unix_time_s(), id});
    count_transition("queued", "cancelled");
  } else if (state == "running") {
    query_durably("UPDATE jobs SET is_cancelled = 1 WHERE id = ?", {id});
    running_.at(id).request_stop();
  }
  return stopped_running_.wait_for(lock, timeout, [&] { return !running_.contains(id); });
}

Queue::Page Queue::list(const std::string& state, std::optional<std::int64_t> after,
                        std::int64_t limit) {
  const std::scoped_lock lock(mutex_);
  Page page{database_.query(
      fmt::format("SELECT number, {} FROM jobs WHERE {} AND number < ?2 ORDER BY number DESC "
                  "LIMIT ?3",
                  record_columns, state.empty() ? "1" : "state = ?1"),
      {state, after.value_or(std::numeric_limits<std::int64_t>::max()), limit + 1})};
  if (std::ssize(page.jobs) > limit) {
    page.jobs.pop_back();
    page.next = page.jobs.back()["number"];
  }
  for (Json& record : page.jobs) {
    record.erase("number");
  }
  return page;
}

Queue::Counts Queue::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

void Queue::expire(double age_s) {
  for (bool has_more = true; has_more;) {
    // Deleting in batches releases the lock for requests in between.
    const std::scoped_lock lock(mutex_);
    const std::vector<Json> rows = database_.query(
        "DELETE FROM jobs WHERE number IN (SELECT number FROM jobs WHERE ended < ? LIMIT 500) "
        "RETURNING state",
        {unix_time_s() - age_s});
    for (const Json& row : rows) {
      --counts_.current[row["state"]];
    }
    has_more = !rows.empty();
  }
}

std::optional<Queue::Claim> Queue::claim(JobSize size, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  std::vector<Json> rows;
  queued_.at(static_cast<std::size_t>(size)).wait(lock, stop, [&] {
    rows = database_.query(
        "SELECT id, body, preset_text, has_begun FROM jobs INDEXED BY next_to_run "
        "WHERE state = 'queued' AND size = ? ORDER BY priority DESC, number LIMIT 1",
        {size});
    return !rows.empty();
  });
  if (stop.stop_requested()) {
    return std::nullopt;
  }
  const Json& row = rows[0];
  database_.query("UPDATE jobs SET state = 'running', has_begun = 1, started = ? WHERE id = ?",
                  {unix_time_s(), row["id"]});
  count_transition("queued", "running");
  return Claim{row["id"], row["body"], row["preset_text"], row["has_begun"] != 0,
               running_[row["id"]].get_token()};
}

void Queue::end(const std::string& id, const std::string& state, const std::optional<Error>& error,
                const std::string& report) {
  const std::scoped_lock lock(mutex_);
  database_.query(
      "UPDATE jobs SET state = ?, ended = ?, error = ?, error_kind = ?, report = ? WHERE id = ?",
      {state, unix_time_s(), error ? Json(error->what()) : Json(),
       error ? Json(error_kind_name(error->kind())) : Json(), text_or_null(report), id});
  count_transition("running", state);
  running_.erase(id);
  stopped_running_.notify_all();
}

void Queue::requeue_locked(const std::string& id) {
  const std::vector<Json> rows = database_.query(
      fmt::format("{} AND id = ?2 RETURNING state, size", requeue_sql), {unix_time_s(), id});
  count_transition("running", rows.at(0)["state"]);
  running_.erase(id);
  stopped_running_.notify_all();
  queued_.at(rows[0]["size"]).notify_one();
}

void Queue::requeue(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  requeue_locked(id);
}

void Queue::requeue_as(JobSize size, const std::string& id, bool is_rerun) {
  const std::scoped_lock lock(mutex_);
  database_.query("UPDATE jobs SET size = ?, has_begun = ? WHERE id = ?", {size, is_rerun, id});
  requeue_locked(id);
}

}  // namespace millrace::server
