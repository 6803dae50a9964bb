#include "plan/packing.hpp"

#include <cmath>

#include "core/error.hpp"
#include "plan/kept_metadata.hpp"

namespace millrace::plan {
namespace {

void check_range(const job::Output& output, const SampleTraits& from, const SampleTraits& to) {
  const bool narrows = to.lowest > from.lowest || to.highest < from.highest;
  if (narrows && !from.is_float && !to.is_float && !output.clip) {
    fail(ErrorKind::job,
         "{}: type {} cannot hold every value of the {} result; add the stage 'rescale: {}', "
         "or set clip: true",
         output.place, to.name, from.name, to.name);
  }
}

/// The sample next to `value` on the side of `end`, or `value` if there is none.
double next_sample(SampleType type, double value, double end) {
  if (type == SampleType::float32) {
    return std::nextafter(static_cast<float>(value), static_cast<float>(end));
  }
  if (type == SampleType::float64) {
    return std::nextafter(value, end);
  }
  return value == end ? value : value + std::copysign(1.0, end - value);
}

}  // namespace

ImageInfo stored_info(const job::Output& output, const ImageInfo& result,
                      bool inputs_declare_nodata) {
  ImageInfo stored = result;
  stored.type = output.type.value_or(result.type);
  check_range(output, traits(result.type), traits(stored.type));
  keep_metadata(output, stored);
  if (output.nodata.given) {
    stored.nodata = output.nodata.value;
  }
  if (stored.nodata && !can_hold(stored.type, *stored.nodata)) {
    if (output.nodata.given || inputs_declare_nodata) {
      fail(ErrorKind::job,
           "{}: type {} cannot hold the nodata value {}; give the output a nodata number that it "
           "can hold",
           output.place, traits(stored.type).name, *stored.nodata);
    }
    stored.nodata.reset();
  }
  return stored;
}

Packing packing_for(const ImageInfo& stored, const ImageInfo& result, const graph::Read* moved) {
  const SampleTraits& sample = traits(stored.type);
  Packing packing{.type = stored.type,
                  .missing = sample.is_float ? NAN : 0,
                  .alpha_band = stored.alpha ? stored.alpha->band : -1};
  if (stored.nodata) {
    packing.missing = *stored.nodata;
    packing.reserved = !std::isnan(packing.missing);
  } else if (result.nodata && can_hold(stored.type, *result.nodata)) {
    packing.missing = *result.nodata;
  }

  if (packing.reserved) {
    const double stored_value =
        stored.type == SampleType::float32 ? static_cast<float>(packing.missing) : packing.missing;
    const double down = next_sample(stored.type, stored_value, sample.lowest);
    const double up = next_sample(stored.type, stored_value, sample.highest);
    packing.below = down == stored_value ? up : down;
    packing.above = up == stored_value ? down : up;
  }

  if (moved != nullptr && moved->type == stored.type) {
    const bool reads_nodata = moved->nodata && !std::isnan(*moved->nodata);
    packing.verbatim = reads_nodata ? *moved->nodata == packing.missing : !packing.reserved;
  }
  return packing;
}

std::vector<graph::Argument> rounding_arguments(const Packing& packing, double missing) {
  const SampleTraits& sample = traits(packing.type);
  return {static_cast<int>(!sample.is_float),
          static_cast<int>(packing.type == SampleType::float32),
          sample.lowest,
          sample.highest,
          missing,
          static_cast<int>(packing.reserved),
          packing.missing,
          packing.below,
          packing.above,
          packing.alpha_band};
}

}  // namespace millrace::plan
