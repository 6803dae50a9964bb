#include "server/queue/queue.hpp"

#include <limits>
#include <utility>

#include "server/queue/schema.hpp"
#include "server/refusal.hpp"
#include "server/words.hpp"

namespace millrace::server {
namespace {

constexpr std::string_view shown_columns = R"(
  id, state, priority, preset, input, output, items, error, error_kind,
  strftime('%Y-%m-%dT%H:%M:%fZ', created, 'unixepoch') AS created,
  strftime('%Y-%m-%dT%H:%M:%fZ', started, 'unixepoch') AS started,
  strftime('%Y-%m-%dT%H:%M:%fZ', ended, 'unixepoch') AS ended)";

/// For the running jobs that a further condition picks. ?1 is the time.
constexpr std::string_view requeue_sql = R"(
  UPDATE jobs SET state = iif(is_cancelled, 'cancelled', 'queued'), started = NULL,
    ended = iif(is_cancelled, ?1, NULL)
  WHERE state = 'running')";

const char* name_of(ErrorKind kind) {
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

Queue::Queue(const std::filesystem::path& file, std::int64_t most_unfinished)
    : most_unfinished_(most_unfinished), database_(open_queue_file(file)) {
  database_.query(std::string(requeue_sql), {unix_time_s()});
  for (const Json& row : database_.query("SELECT state, count(*) AS n FROM jobs GROUP BY state")) {
    counts_.held[row["state"]] = row["n"];
  }
}

/// Other changes outlast a killed process, but perhaps not a power cut. Then a job only runs again.
std::vector<Json> Queue::query_durably(const std::string& sql, const std::vector<Json>& values) {
  database_.execute("PRAGMA synchronous = FULL");
  std::vector<Json> rows = database_.query(sql, values);
  database_.execute("PRAGMA synchronous = NORMAL");
  return rows;
}

void Queue::count_move(const std::string& from, const std::string& to) {
  --counts_.held[from];
  ++counts_.held[to];
  if (to != "queued" && to != "running") {
    ++counts_.ended[to];
  }
}

std::optional<std::string> Queue::repeat_of(const Entry& entry) {
  const std::vector<Json> rows = database_.query(
      "SELECT id, body FROM jobs WHERE idempotency_key = ?", {text_or_null(entry.idempotency_key)});
  if (!rows.empty()) {
    if (rows[0]["body"] != entry.body) {
      refuse(409, "this Idempotency-Key is that of job {}, which had another body; use a new key",
             rows[0]["id"].get<std::string>());
    }
    return rows[0]["id"];
  }
  if (counts_.held["queued"] + counts_.held["running"] >= most_unfinished_) {
    refuse(429, "the queue is full, with {} unfinished jobs; try again later", most_unfinished_);
  }
  return std::nullopt;
}

std::optional<std::string> Queue::find_repeat(const Entry& entry) {
  const std::scoped_lock lock(mutex_);
  return repeat_of(entry);
}

std::string Queue::add(const Entry& entry) {
  const std::scoped_lock lock(mutex_);
  if (const std::optional<std::string> id = repeat_of(entry)) {
    return *id;
  }
  std::string id = random_name();
  query_durably(
      "INSERT INTO jobs (id, idempotency_key, priority, created, preset, input, output, items, "
      "body, preset_text) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {id, text_or_null(entry.idempotency_key), entry.priority, unix_time_s(),
       text_or_null(entry.preset), text_or_null(entry.input), entry.output, entry.items, entry.body,
       entry.preset_text});
  ++counts_.held["queued"];
  queued_[0].notify_one();
  return id;
}

Json Queue::row_of(const std::string& id, std::string_view columns) {
  std::vector<Json> rows =
      database_.query(fmt::format("SELECT {} FROM jobs WHERE id = ?", columns), {id});
  if (rows.empty()) {
    refuse(404, "there is no job {}; its record may have expired", job::in_quotes(id));
  }
  return std::move(rows[0]);
}

Json Queue::find(const std::string& id) {
  std::unique_lock lock(mutex_);
  Json record = row_of(id, fmt::format("{}, report", shown_columns));
  lock.unlock();
  if (Json& report = record["report"]; !report.is_null()) {
    report = Json::parse(report.get_ref<const std::string&>());
  }
  return record;
}

bool Queue::cancel(const std::string& id, std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  const Json state = row_of(id, "state")["state"];
  if (state == "queued") {
    query_durably("UPDATE jobs SET state = 'cancelled', ended = ? WHERE id = ?",
                  {unix_time_s(), id});
    count_move("queued", "cancelled");
  } else if (state == "running") {
    query_durably("UPDATE jobs SET is_cancelled = 1 WHERE id = ?", {id});
    running_.at(id).request_stop();
  }
  return left_.wait_for(lock, patience, [&] { return !running_.contains(id); });
}

Queue::Page Queue::list(const std::string& state, std::optional<std::int64_t> after,
                        std::int64_t limit) {
  const std::scoped_lock lock(mutex_);
  Page page{database_.query(
      fmt::format("SELECT number, {} FROM jobs WHERE {} AND number < ?2 ORDER BY number DESC "
                  "LIMIT ?3",
                  shown_columns, state.empty() ? "1" : "state = ?1"),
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
    // A few at a time, so that requests get their turns.
    const std::scoped_lock lock(mutex_);
    const std::vector<Json> rows = database_.query(
        "DELETE FROM jobs WHERE number IN (SELECT number FROM jobs WHERE ended < ? LIMIT 500) "
        "RETURNING state",
        {unix_time_s() - age_s});
    for (const Json& row : rows) {
      --counts_.held[row["state"]];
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
  count_move("queued", "running");
  return Claim{row["id"], row["body"], row["preset_text"], row["has_begun"] != 0,
               running_[row["id"]].get_token()};
}

void Queue::end(const std::string& id, const std::string& state, const std::optional<Error>& error,
                const std::string& report) {
  const std::scoped_lock lock(mutex_);
  database_.query(
      "UPDATE jobs SET state = ?, ended = ?, error = ?, error_kind = ?, report = ? WHERE id = ?",
      {state, unix_time_s(), error ? Json(error->what()) : Json(),
       error ? Json(name_of(error->kind())) : Json(), text_or_null(report), id});
  count_move("running", state);
  running_.erase(id);
  left_.notify_all();
}

void Queue::requeue(const std::string& id) {
  const std::vector<Json> rows = database_.query(
      fmt::format("{} AND id = ?2 RETURNING state, size", requeue_sql), {unix_time_s(), id});
  count_move("running", rows.at(0)["state"]);
  running_.erase(id);
  left_.notify_all();
  queued_.at(rows[0]["size"]).notify_one();
}

void Queue::put_back(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  requeue(id);
}

void Queue::put_back_as(JobSize size, const std::string& id, bool is_rerun) {
  const std::scoped_lock lock(mutex_);
  database_.query("UPDATE jobs SET size = ?, has_begun = ? WHERE id = ?", {size, is_rerun, id});
  requeue(id);
}

}  // namespace millrace::server
