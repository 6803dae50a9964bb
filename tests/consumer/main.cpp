// Uses each part of the public API, as a program outside the project would.

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <stop_token>

#include <millrace/millrace.hpp>

namespace {

void expect(bool holds, const char* what) {
  if (!holds) {
    throw std::runtime_error(what);
  }
}

millrace::Job drawing(const std::filesystem::path& output) {
  return millrace::Job()
      .stage("mandelbrot: {width: 300, height: 200}")
      .stage("gaussian_blur: 1.5")
      .output(output);
}

void run_with_progress(millrace::Engine& engine) {
  millrace::Progress last;
  millrace::Observer observer;
  observer.on_progress = [&](const millrace::Progress& progress) { last = progress; };
  const millrace::Report report = engine.run(drawing("drawn.tif"), observer);
  std::cout << report.json() << '\n';
  expect(!report.error && std::filesystem::exists("drawn.tif"), "the run failed");
  expect(last.total_pixels > 0 && last.done_pixels == last.total_pixels, "progress fell short");
}

void cancel(millrace::Engine& engine) {
  const std::stop_source source;
  source.request_stop();
  millrace::Observer observer;
  observer.stop = source.get_token();
  const millrace::Report report = engine.run(drawing("cancelled.tif"), observer);
  expect(report.error && report.error->kind() == millrace::ErrorKind::cancelled, "not cancelled");
  expect(!std::filesystem::exists("cancelled.tif"), "a cancelled run left an output");
}

bool loading_throws(const std::filesystem::path& file) {
  try {
    millrace::Job::load(file);
    return false;
  } catch (const millrace::Error&) {
    return true;
  }
}

}  // namespace

int main() {
  try {
    std::cout << "Millrace " << millrace::version() << '\n';
    millrace::Engine engine;
    run_with_progress(engine);
    cancel(engine);
    expect(loading_throws("absent.yaml"), "an absent job file was loaded");
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
