#include "server/client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/stopwatch.hpp"
#include "server/system.hpp"

namespace millrace::server {
namespace {

constexpr double max_outage_s = 300;

std::size_t append_received(char* data, std::size_t /*one*/, std::size_t bytes, void* text) {
  static_cast<std::string*>(text)->append(data, bytes);
  return bytes;
}

int is_stopped(void* stop, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
               curl_off_t /*sent*/) {
  return static_cast<std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

}  // namespace

Client::Client(const std::string& url, std::string token, std::stop_token stop)
    : url_(url.substr(0, url.find_last_not_of('/') + 1)),
      token_(std::move(token)),
      stop_(std::move(stop)),
      handle_(curl_easy_init(), curl_easy_cleanup) {
  ensure(handle_ != nullptr, "libcurl starts");
  CURL* curl = handle_.get();
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, 120L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_received);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopped);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop_);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

std::string Client::submit(const Json& body, int priority) {
  idempotency_key_ = random_id();
  return request(fmt::format("/v1/jobs?priority={}", priority), json_text(body)).at("id");
}

Json Client::await(const std::string& id) {
  for (double delay_s = 0.02;; delay_s = std::min(1.2 * delay_s, 1.0)) {
    Json record = request("/v1/jobs/" + id, "");
    if (record.at("state") != "queued" && record.at("state") != "running") {
      return record;
    }
    interruptible_sleep(delay_s, stop_);
  }
}

Json Client::request(const std::string& target, const std::string& body) {
  bool has_logged = false;
  for (Stopwatch outage;; interruptible_sleep(1, stop_)) {
    fail_if_cancelled(stop_);
    const Response response = request_once(target, body);
    Json json = Json::parse(response.body, nullptr, false);
    if (response.status / 100 == 2 && json.is_object()) {
      return json;
    }
    std::string problem = json.contains("error") ? json["error"].get<std::string>() : "";
    if (problem.empty()) {
      problem = response.status == 0
                    ? fmt::format("cannot reach {}: {}", url_, response.body)
                    : fmt::format("{} answers {}, and not as Millrace does", url_, response.status);
    }
    const bool is_down = has_connected_ && (response.status == 0 ||
                                            (response.status >= 502 && response.status <= 504));
    if (response.status == 429) {
      outage = {};
    } else if (!is_down || outage.seconds() > max_outage_s) {
      throw Error(response.status / 100 == 4 ? ErrorKind::job : ErrorKind::file, problem);
    }
    if (!std::exchange(has_logged, true) && !stop_.stop_requested()) {
      log_line("waiting, since " + problem);
    }
  }
}

Client::Response Client::request_once(const std::string& target, const std::string& body) {
  CURL* curl = handle_.get();
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  curl_slist_append(headers.get(), ("Idempotency-Key: " + idempotency_key_).c_str());
  if (!token_.empty()) {
    curl_slist_append(headers.get(), ("Authorization: Bearer " + token_).c_str());
  }
  Response response;
  curl_easy_setopt(curl, CURLOPT_URL, (url_ + target).c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPGET, body.empty() ? 1L : 0L);

  const CURLcode result = curl_easy_perform(curl);
  long sent_bytes = 0;
  curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
  has_connected_ = has_connected_ || sent_bytes > 0;
  if (result != CURLE_OK) {
    return {0, curl_easy_strerror(result)};
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

}  // namespace millrace::server
