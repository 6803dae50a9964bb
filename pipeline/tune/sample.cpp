#include "tune/sample.hpp"
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <future>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>
#include "core/error.hpp"
#include "formats/driver.hpp"
#include "graph/context.hpp"

namespace millrace::tune {
namespace {

constexpr std::size_t prime = 1'000'003;

/// Hashes every `stride`th block. The hashes are summed, so threads may split the blocks in any
/// way.
std::size_t digest_of_blocks(const formats::BlockSource& source, std::int64_t first,
                             std::int64_t stride) {
  const Grid& grid = source.header().layout.grid;
  const std::int64_t pixel_bytes = source.header().info.pixel_bytes();
  const std::unique_ptr<formats::BlockReader> reader = source.reader();
  std::vector<char> pixels(grid.block.area() * pixel_bytes);

  std::size_t sum = 0;
  for (std::int64_t index = first; index < grid.count(); index += stride) {
    reader->read(index, std::as_writable_bytes(std::span(pixels)));
    const Rect rect = grid.rect(index);
    std::size_t hash = index + 1;
    for (std::int64_t row = 0; row < rect.height; ++row) {
      const std::string_view bytes(&pixels[row * grid.block.width * pixel_bytes],
                                   rect.width * pixel_bytes);
      hash = (hash * prime) ^ std::hash<std::string_view>()(bytes);
    }
    sum += hash * (2 * index + 1);
  }
  return sum;
}

std::size_t digest_of_lines(const std::filesystem::path& path) {
  std::size_t hash = 0;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    hash = (hash * prime) ^ std::hash<std::string>()(line);
  }
  return hash;
}

/// Hashes every pixel or every row of an output, within the threads and host memory of `limits`.
std::size_t digest_of(const std::filesystem::path& path, const plan::Limits& limits) {
  if (formats::builtin_drivers().writer_for(path).abilities().lists_objects) {
    return digest_of_lines(path);
  }
  const std::unique_ptr<formats::BlockSource> source = formats::open_image(path)->open_plane(0);
  const BlockLayout& layout = source->header().layout;
  const std::int64_t reader_bytes =
      layout.worker_bytes + layout.grid.block.area() * source->header().info.pixel_bytes();
  const std::int64_t readers = std::clamp<std::int64_t>(limits.host_bytes / reader_bytes, 1,
                                                        layout.sequential ? 1 : limits.threads);
  std::vector<std::future<std::size_t>> sums(readers);
  for (std::int64_t first = 0; first < readers; ++first) {
    sums[first] =
        std::async(std::launch::async, digest_of_blocks, std::cref(*source), first, readers);
  }
  std::size_t sum = 0;
  for (std::future<std::size_t>& each : sums) {
    sum += each.get();
  }
  return sum;
}

/// Returns the time at which the first pass had its buffers, and how long allocating them took.
std::pair<double, double> first_allocation(const trace::Recording& recording) {
  double first_chunk_s = 0;
  double buffers_s = 0;
  for (const trace::Span& span : recording.spans) {
    if (recording.names[span.name] == trace::allocate_activity && first_chunk_s == 0) {
      first_chunk_s = span.end_s;
      buffers_s = span.end_s - span.start_s;
    }
  }
  return {first_chunk_s, buffers_s};
}

/// Samples are aligned to this grid, so that their chunks meet a file's tiles as the whole job's
/// do.
constexpr std::int64_t sample_grid_px = 1024;

std::filesystem::path make_hidden_folder(const std::filesystem::path& beside) {
  std::filesystem::path parent = std::filesystem::absolute(beside).parent_path();
  for (std::error_code ignored; !std::filesystem::exists(parent, ignored);) {
    parent = parent.parent_path();
  }
  std::string name = parent / ".millrace-tune-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail(ErrorKind::file, "{}: cannot make a folder for the samples: {}", parent.string(),
         std::generic_category().message(errno));
  }
  return name;
}

}  // namespace

SampleRunner::SampleRunner(const job::Job& job, const plan::Plan& plan,
                           const job::LaunchConfig& untuned, std::stop_token stop)
    : plan_(plan),
      untuned_(untuned),
      stop_(std::move(stop)),
      full_size_(std::ranges::max(plan.description->outputs, {},
                                  [](const ImageInfo& info) { return info.size.area(); })
                     .size),
      wanted_size_(full_size_),
      job_(job),
      folder_(make_hidden_folder(job.outputs.front().path)) {
  crop_.name = "sample";
  crop_.build = [this](graph::Context& context) {
    graph::Image result = context.input();
    const Rect crop = crop_of(result.info.size);
    result.node = context.add_crop(result.node, crop);
    result.info.size = crop.size();
    return result;
  };
  for (job::Output& output : job_.outputs) {
    const auto cropped = [&](job::ImageIndex image) {
      job_.stages.push_back({.definition = &crop_, .from = image, .place = output.place});
      return job_.inputs.size() + job_.stages.size() - 1;
    };
    output.from = cropped(output.from);
    if (output.intensity) {
      output.intensity = cropped(*output.intensity);
    }
    output.path =
        folder_.path() / fmt::format("{}{}", output.from, output.path.extension().string());
    output.path_pieces.clear();
    output.format.sync = false;
  }
  for (job::Input& input : job_.inputs) {
    // A stage that reads along an axis needs the other planes.
    input.page = plan.rings.empty() ? input.page.value_or(0) : input.page;
  }
}

void SampleRunner::resize(double pixels, Size chunk) {
  // A file of strips or rows is read and written at its full width, however narrow the crop.
  const bool has_rows = std::ranges::any_of(plan_.stores, [](const plan::Store& store) {
    return !store.is_spool && store.layout.grid.columns() == 1;
  });
  const auto side_px = [](double wanted, std::int64_t limit) {
    return std::min(round_up(std::llround(std::max(wanted, 1.0)), sample_grid_px), limit);
  };
  pixels = std::min(pixels, static_cast<double>(full_size_.area()));
  const double min_width =
      std::max(pixels / static_cast<double>(full_size_.height), static_cast<double>(chunk.width));
  wanted_size_.width = has_rows ? full_size_.width
                                : side_px(std::max(std::sqrt(pixels), min_width), full_size_.width);
  wanted_size_.height = side_px(
      std::max(pixels / static_cast<double>(wanted_size_.width), static_cast<double>(chunk.height)),
      full_size_.height);
}

Rect SampleRunner::crop_of(Size image) const {
  const Size size{divide_up(image.width * wanted_size_.width, full_size_.width),
                  divide_up(image.height * wanted_size_.height, full_size_.height)};
  // The middle is the likeliest to be typical, but some files can only be read from the top.
  const bool from_the_top = std::ranges::any_of(plan_.stores, [](const plan::Store& store) {
    return store.input && store.layout.sequential;
  });
  const auto middle = [](std::int64_t spare) {
    return spare / 2 / sample_grid_px * sample_grid_px;
  };
  return {middle(image.width - size.width), from_the_top ? 0 : middle(image.height - size.height),
          size.width, size.height};
}

void SampleRunner::calibrate(double run_s) {
  const Size chunk = untuned_.chunk.value_or(Size{512, 512});
  resize(4 * static_cast<double>(chunk.area()), chunk);
  time(untuned_);  // The first run compiles the kernels, so its time is not used.
  while (sample_size() != full_size_) {
    const double growth = run_s / (time(untuned_).run_s / scale());
    if (growth < 1.5) {
      break;
    }
    resize(std::min(growth, 16.0) * static_cast<double>(sample_size().area()), chunk);
  }
}

Runner::Check SampleRunner::check(const job::LaunchConfig& config) {
  const Report report = run(config, nullptr);
  if (report.error) {
    return {.obstacle = report.error->what()};
  }
  const auto [width, height] = report.items.front().chunk;
  if (config != untuned_ && config.chunk &&
      Size{width, height} != smaller(*config.chunk, sample_size())) {
    return {.obstacle = "it does not fit the budget"};
  }
  Check check;
  for (const job::Output& output : job_.outputs) {
    check.digest = check.digest * 31 + digest_of(output.path, plan_.budgets.limits);
  }
  return check;
}

Timing SampleRunner::time(const job::LaunchConfig& config) {
  trace::Recorder recorder;
  const Report report = run(config, &recorder);
  if (report.error) {
    throw Error(*report.error);
  }
  const auto [first_chunk_s, buffers_s] = first_allocation(recorder.recording());
  return {buffers_s + scale() * (report.wall_s - first_chunk_s), scale() * report.busy_s.compute};
}

double SampleRunner::scale() const {
  return static_cast<double>(full_size_.area()) / static_cast<double>(sample_size().area());
}

Report SampleRunner::run(const job::LaunchConfig& config, trace::Recorder* recorder) {
  job::Job job = job_;
  job.resources.launch = config;
  // Otherwise the run's time would include deleting the previous run's file.
  for (const job::Output& output : job.outputs) {
    std::filesystem::remove_all(output.path);
  }
  Report report = engine_.run(job, {.stop = stop_}, recorder, &reductions_);
  engine_.free_buffers();
  fail_if_cancelled(stop_);
  return report;
}

}  // namespace millrace::tune
