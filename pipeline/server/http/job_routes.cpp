#include "server/http/job_routes.hpp"

#include <algorithm>
#include <memory>

#include "formats/driver.hpp"
#include "job/node.hpp"
#include "server/submission.hpp"
#include "stages/builtin.hpp"
#include "storage/output_record.hpp"

namespace millrace::server {
namespace {

constexpr std::size_t most_key_bytes = 255;

void add_progress(Json& record, const Vitals& vitals) {
  const auto running = vitals.progress.find(record["id"]);
  const bool is_running = record["state"] == "running" && running != vitals.progress.end();
  const double at_rest = record["state"] == "done" ? 1 : 0;
  record["progress"] = is_running ? running->second : at_rest;
}

}  // namespace

JobRoutes::JobRoutes(const Settings& settings, Queue& queue, const Supervisor& supervisor)
    : settings_(settings),
      queue_(queue),
      supervisor_(supervisor),
      registry_(stages::builtin_stages()) {}

Reception JobRoutes::submit(const HttpRequest& request) {
  request.check_parameters({"priority"});
  const auto entry = std::make_shared<Queue::Entry>(
      Queue::Entry{.idempotency_key = request.header("idempotency-key"),
                   .priority = request.integer("priority", -1'000'000, 1'000'000).value_or(0)});
  if (entry->idempotency_key.size() > most_key_bytes) {
    refuse(400, "an Idempotency-Key may have at most {} characters", most_key_bytes);
  }
  const auto respond = [this, entry] {
    // A repeat is not checked, since its files may have been moved since it ran.
    std::optional<std::string> id = queue_.find_repeat(*entry);
    if (!id) {
      check(*entry);
      id = queue_.add(*entry);
    }
    HttpResponse response = json_response(202, {{"id", *id}});
    response.headers.emplace_back("Location", "/v1/jobs/" + *id);
    return response;
  };
  return {respond, [entry](std::string_view piece) { entry->body += piece; }};
}

void JobRoutes::check(Queue::Entry& entry) {
  // Each check may hold all the paths of a batch. It gets one of a few turns.
  const std::scoped_lock turn(turns_.at(next_turn_++ % turns_.size()));
  Submission submission = read_submission(entry.body);
  entry.preset = submission.preset;
  if (!entry.preset.empty()) {
    submission.text = entry.preset_text = read_preset(entry.preset, settings_);
  }
  const job::FileQueries facts{
      .is_output = [](const auto& path) { return storage::recorded_maker(path).has_value(); },
      .image_extensions = formats::builtin_drivers().input_extensions(),
      .folder_image_extensions = formats::DriverTable::folder_image_extensions()};
  const job::Batch batch = job::check_batch(request_of(submission, settings_), registry_, facts);
  const job::Job first = batch.job(0);
  for (const job::Output& output : first.outputs) {
    formats::builtin_drivers().writer_for(output.path);
  }
  entry.input = batch.first_input(0);
  entry.output = first.outputs.front().path;
  entry.items = std::ssize(batch);
}

HttpResponse JobRoutes::list(const HttpRequest& request) {
  request.check_parameters({"state", "limit", "after"});
  const std::string state = request.parameter("state");
  if (!state.empty()) {
    job::read_choice(job::Node::scalar({"the query"}, "state", state),
                     {job_states.begin(), job_states.end()});
  }
  Queue::Page page = queue_.list(state, request.integer("after", 1, 0x1p53),
                                 request.integer("limit", 1, 1000).value_or(100));
  const Vitals vitals = supervisor_.health().vitals;
  for (Json& record : page.jobs) {
    add_progress(record, vitals);
  }
  return json_response(200, {{"jobs", page.jobs}, {"next", page.next ? Json(*page.next) : Json()}});
}

HttpResponse JobRoutes::show(const std::string& id) {
  Json record = queue_.find(id);
  add_progress(record, supervisor_.health().vitals);
  return json_response(200, record);
}

HttpResponse JobRoutes::cancel(const std::string& id) {
  const bool has_ended = queue_.cancel(id, std::chrono::seconds(3));
  HttpResponse response = show(id);
  response.status = has_ended ? 200 : 202;
  return response;
}

}  // namespace millrace::server
