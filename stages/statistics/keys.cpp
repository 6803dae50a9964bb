#include "stages/statistics/keys.hpp"

#include <bit>

namespace millrace::stages::statistics {

Keys::Keys(const graph::Image& image)
    : type_(image.whole_numbers ? image.info.type : SampleType::float32),
      bits_(8 * static_cast<int>(traits(type_).bytes)),
      bands_(image.info.bands) {}

double Keys::value_of(std::uint32_t key) const {
  if (!traits(type_).is_float) {
    return traits(type_).lowest + key;
  }
  constexpr std::uint32_t sign = 0x80000000;
  return std::bit_cast<float>((key & sign) != 0 ? key ^ sign : ~key);
}

std::vector<graph::Argument> Keys::arguments(std::initializer_list<int> more) const {
  const int whole_kind = traits(type_).lowest < 0 ? 2 : 1;
  std::vector<graph::Argument> all{bands_, traits(type_).is_float ? 0 : whole_kind, bits_};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

}  // namespace millrace::stages::statistics
