#include "server/http/process_route.hpp"

#include <fcntl.h>

#include <memory>
#include <ranges>
#include <span>
#include <utility>

#include "core/text.hpp"
#include "formats/driver.hpp"
#include "server/words.hpp"
#include "server/worker/weighing.hpp"
#include "storage/temporary.hpp"

namespace millrace::server {
namespace {

constexpr int most_uploads = 128;
constexpr std::size_t most_warning_headers = 8;
constexpr std::size_t most_warning_bytes = 500;
constexpr std::string_view variable_start = "set.";

std::string output_name(const HttpRequest& request) {
  const std::string format = request.parameter("format");
  if (format.size() > 16 || lower_case(format).find_first_not_of(
                                "abcdefghijklmnopqrstuvwxyz0123456789.") != std::string::npos) {
    refuse(400, "the query: format must be an extension such as png, jpg or tif, not {}",
           job::in_quotes(format));
  }
  return "output." + (format.empty() ? "png" : format);
}

}  // namespace

class ProcessRoute::Upload {
 public:
  Upload(ProcessRoute& route, const HttpRequest& request, Submission submission)
      : route_(route),
        request_(request),
        type_(formats::builtin_drivers().writer_for(output_name(request)).traits().media_type),
        folder_(route.settings_.uploads() / id_),
        output_(folder_.path() / output_name(request)),
        input_(open(input_path().c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0600), "the upload"),
        submission_(std::move(submission)) {
    if (input_.descriptor() < 0) {
      input_.fail_to("create");
    }
    submission_.inputs = {{"", input_path()}};
    submission_.output_keys = {{"path", output_}};
    submission_.own_folder = folder_.path();
    ++route_.uploads_;
  }
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload() { --route_.uploads_; }

  void take(std::string_view piece) {
    input_.write(bytes_, std::as_bytes(std::span(piece)));
    bytes_ += std::ssize(piece);
  }

  HttpResponse respond() {
    const Outcome outcome =
        route_.supervisor_.run({id_, JobSize::small, submission_}, request_.is_abandoned);
    check(outcome);
    HttpResponse response{.type = type_, .file = storage::File::open_for_reading(output_)};
    for (const std::string& warning : outcome.warnings | std::views::take(most_warning_headers)) {
      response.headers.emplace_back(
          "Millrace-Warning", plain_string(without_folder(warning).substr(0, most_warning_bytes)));
    }
    return response;
  }

 private:
  std::filesystem::path input_path() const { return folder_.path() / "input"; }

  void check(const Outcome& outcome) const {
    switch (outcome.kind) {
      case Outcome::Kind::done:
        return;
      case Outcome::Kind::failed:
        throw Refusal(outcome.status, without_folder(outcome.error));
      case Outcome::Kind::too_large:
        refuse(413,
               "this route takes images of at most {} megapixels; submit a larger one as a job",
               most_upload_px / 1'000'000);
      case Outcome::Kind::withdrawn:
        refuse(503, "the client hung up, or the server is stopping");
    }
  }

  /// The client knows nothing of that.
  std::string without_folder(std::string message) const {
    const std::string folder = folder_.path() / "";
    for (std::size_t at = 0; (at = message.find(folder, at)) != std::string::npos;) {
      message.erase(at, folder.size());
    }
    return message;
  }

  ProcessRoute& route_;
  const HttpRequest& request_;
  const std::string id_ = random_name();
  const std::string type_;
  const storage::TemporaryFolder folder_;
  const std::filesystem::path output_;
  const storage::File input_;
  Submission submission_;
  std::int64_t bytes_ = 0;
};

ProcessRoute::ProcessRoute(const Settings& settings, Supervisor& supervisor)
    : settings_(settings), supervisor_(supervisor) {
  std::filesystem::remove_all(settings.uploads());
}

Reception ProcessRoute::receive(const HttpRequest& request, const std::string& preset) {
  Submission submission{.text = read_preset(preset, settings_), .preset = preset};
  request.check_parameters({"format", variable_start});
  for (const auto& [name, value] : request.query) {
    if (name.starts_with(variable_start)) {
      submission.variables.emplace_back(name.substr(variable_start.size()), value);
    }
  }
  if (lower_case(request.header("content-type")).starts_with("multipart/")) {
    refuse(400, "the body must be the image itself, as `curl --data-binary @FILE` sends it");
  }
  if (uploads_ >= most_uploads) {
    refuse(429, "{} uploads are under way; try again later", most_uploads);
  }
  const auto upload = std::make_shared<Upload>(*this, request, std::move(submission));
  return {[upload] { return upload->respond(); },
          [upload](std::string_view piece) { upload->take(piece); }, max_upload_bytes_};
}

}  // namespace millrace::server
