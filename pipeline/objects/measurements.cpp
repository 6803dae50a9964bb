#include "objects/measurements.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/error.hpp"
#include "objects/tile_runs.hpp"

namespace millrace::objects {
namespace {

std::int64_t checked_label(double value) {
  constexpr double most_exact = 0x1p53;
  if (value != std::floor(value) || std::abs(value) > most_exact) {
    fail(ErrorKind::job,
         "it lists labels, which are whole numbers, but a pixel is {}; add the stages threshold "
         "and label",
         value);
  }
  return static_cast<std::int64_t>(value);
}

void add_run(ShapeRecord& shape, const RowRun& run) {
  const std::int64_t length = run.end - run.begin;
  shape.area_px += length;
  shape.sum_x += (std::int64_t{run.begin} + run.end - 1) * length / 2;
  shape.sum_y += run.y * length;
  shape.box = bounding(shape.box, {run.begin, run.y, length, 1});
}

void add_sample(IntensityRecord& record, double sample) {
  if (std::isnan(sample)) {
    return;
  }
  if (record.count++ == 0 && std::isfinite(sample)) {
    record.origin = sample;
  }
  const double difference = sample - record.origin;
  record.sum += difference;
  record.sum_of_squares += difference * difference;
  record.minimum = std::min(record.minimum, sample);
  record.maximum = std::max(record.maximum, sample);
}

/// Makes the records of one tile, row by row.
template <typename Sample>
class TileMeasurer {
 public:
  TileMeasurer(std::int64_t tile, const ImageInfo& info, bool has_runs)
      : tile_(tile), info_(info), has_runs_(has_runs) {}

  TileRecords measure(const PixelView& pixels) && {
    const std::size_t bands = info_.bands;
    std::vector<Sample> labels(pixels.rect.width);
    for (std::int64_t y = 0; y < pixels.rect.height; ++y) {
      const std::span<const Sample> row = pixels.samples<Sample>(y);
      for (std::size_t x = 0; x < labels.size(); ++x) {
        labels[x] = row[x * bands];
      }
      for_each_run<Sample>(labels, [&](std::size_t begin, std::size_t end, double label) {
        if (!std::isnan(label) && label != info_.nodata) {
          add(checked_label(label),
              {static_cast<std::int32_t>(pixels.rect.y + y),
               static_cast<std::int32_t>(pixels.rect.x + begin),
               static_cast<std::int32_t>(pixels.rect.x + end)},
              row.subspan(begin * bands, (end - begin) * bands));
        }
      });
    }
    return std::move(records_);
  }

 private:
  void add(std::int64_t label, const RowRun& run, std::span<const Sample> samples) {
    const int intensity_bands = info_.bands - 1;
    const auto [entry, is_new] = indices_.try_emplace(label, records_.shapes.size());
    if (is_new) {
      records_.shapes.push_back({{.label = label}});
      for (int band = 0; band < intensity_bands; ++band) {
        records_.intensities.push_back({.object = {.label = label}, .band = band, .tile = tile_});
      }
    }
    add_run(records_.shapes[entry->second], run);
    for (int band = 0; band < intensity_bands; ++band) {
      IntensityRecord& record = records_.intensities[entry->second * intensity_bands + band];
      for (std::size_t index = band + 1; index < samples.size(); index += info_.bands) {
        add_sample(record, static_cast<double>(samples[index]));
      }
    }
    if (has_runs_) {
      records_.runs.push_back({{.label = label}, run});
    }
  }

  std::int64_t tile_;
  const ImageInfo& info_;
  bool has_runs_;
  TileRecords records_;
  std::unordered_map<std::int64_t, std::size_t> indices_;  ///< From labels to their shapes.
};

/// Adds up the cursor's records of one object.
MeasuredObject take_shape(ExternalSorter<ShapeRecord>::Cursor& shape) {
  MeasuredObject object{shape->object};
  const auto extend = [](Spread& spread, std::int64_t first, std::int64_t count) {
    spread.least = std::min(spread.least, first);
    spread.greatest = std::max(spread.greatest, first + count - 1);
  };
  long double sum_x = 0;
  long double sum_y = 0;
  long double sum_z = 0;
  for (; !shape.at_end() && shape->object == object.key; shape.advance()) {
    object.area_px += shape->area_px;
    sum_x += shape->sum_x;
    sum_y += shape->sum_y;
    sum_z += shape->z * shape->area_px;
    extend(object.x, shape->box.x, shape->box.width);
    extend(object.y, shape->box.y, shape->box.height);
    extend(object.z, shape->z, 1);
  }
  const auto area = static_cast<double>(object.area_px);
  object.x.mean = static_cast<double>(sum_x) / area;
  object.y.mean = static_cast<double>(sum_y) / area;
  object.z.mean = static_cast<double>(sum_z) / area;
  return object;
}

/// Adds up the cursor's records of one object and band.
Intensity take_intensity(ExternalSorter<IntensityRecord>::Cursor& record) {
  const IntensityRecord first = *record;
  long double count = 0;
  long double sum = 0;
  long double squares = 0;  // The sum of the squared distances from the mean.
  Intensity all{.minimum = INFINITY, .maximum = -HUGE_VAL};
  for (; !record.at_end() && record->object == first.object && record->band == first.band;
       record.advance()) {
    if (record->count == 0) {
      continue;
    }
    const long double more = record->count;
    const long double more_sum = record->origin * more + record->sum;
    const long double gap = count == 0 ? 0 : more_sum / more - sum / count;
    squares += record->sum_of_squares - record->sum * (record->sum / more) +
               gap * gap * count * more / (count + more);
    count += more;
    sum += more_sum;
    all.minimum = std::min(all.minimum, record->minimum);
    all.maximum = std::max(all.maximum, record->maximum);
  }
  if (count == 0) {
    return {};
  }
  all.sum = static_cast<double>(sum);
  all.mean = all.sum / static_cast<double>(count);
  all.deviation = static_cast<double>(std::sqrt(std::max(squares, 0.0L) / count));
  return all;
}

}  // namespace

TileRecords TileRecords::of(std::int64_t tile, const PixelView& pixels, const ImageInfo& info,
                            bool has_runs) {
  return with_sample_type(info.type, [&]<typename Sample>(Sample) {
    return TileMeasurer<Sample>(tile, info, has_runs).measure(pixels);
  });
}

TileRecords TileRecords::unpack(std::span<const std::byte> blob) {
  TileRecords records;
  unpack_arrays(blob, records.shapes, records.intensities, records.runs);
  return records;
}

void ObjectTable::add(TileRecords records, std::int64_t group, std::int64_t z) {
  for (ShapeRecord& shape : records.shapes) {
    shape.object.group = group;
    shape.z = z;
  }
  for (IntensityRecord& intensity : records.intensities) {
    intensity.object.group = group;
    intensity.z = z;
  }
  for (RunRecord& run : records.runs) {
    run.object.group = group;
  }
  shapes_.add(records.shapes);
  intensities_.add(records.intensities);
  runs_.add(records.runs);
}

MemoryNeed ObjectTable::need_of_longest_outline(const Workspace& workspace) {
  MemoryNeed need{.shared_bytes = 3 * sorter_bytes, .user = "sorting the rows"};
  const Reservation reservation = workspace.reserve(need);
  for (auto run = runs_.sorted(workspace.stop); !run.at_end();) {
    fail_if_cancelled(workspace.stop);
    const ObjectKey object = run->object;
    std::int64_t bytes = 0;
    for (; !run.at_end() && run->object == object; run.advance()) {
      bytes += outline_bytes_per_run;
    }
    if (bytes > need.thread_bytes) {
      need.thread_bytes = bytes;
      need.user = fmt::format("the outline of label {}", object.label);
    }
  }
  return need;
}

void ObjectTable::for_each(const Workspace& workspace,
                           const std::function<void(const MeasuredObject&)>& visit) {
  const Reservation reservation = workspace.reserve(need_of_longest_outline(workspace));
  auto shape = shapes_.sorted(workspace.stop);
  auto intensity = intensities_.sorted(workspace.stop);
  auto run = runs_.sorted(workspace.stop);
  while (!shape.at_end()) {
    fail_if_cancelled(workspace.stop);
    MeasuredObject object = take_shape(shape);
    while (!intensity.at_end() && intensity->object == object.key) {
      object.intensities.push_back(take_intensity(intensity));
    }
    std::vector<RowRun> runs;
    for (; !run.at_end() && run->object == object.key; run.advance()) {
      // A tile's edge may have cut a run in two.
      if (!runs.empty() && runs.back().y == run->run.y && runs.back().end == run->run.begin) {
        runs.back().end = run->run.end;
      } else {
        runs.push_back(run->run);
      }
    }
    object.outline = trace_outline(runs);
    visit(object);
  }
}

}  // namespace millrace::objects
