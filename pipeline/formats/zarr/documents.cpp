#include "formats/zarr/documents.hpp"

#include <algorithm>
#include <cmath>

#include "formats/tiff/series.hpp"
#include "formats/zarr/image.hpp"

namespace millrace::formats::zarr {
namespace {

struct WrittenDimension {
  char name = 'x';
  const char* type = "space";
  std::int64_t size = 1;
  std::int64_t chunk = 1;
  double step = 1;
  std::string unit;
};

using Dimensions = std::vector<WrittenDimension>;

/// The dimensions of a level, in the order that OME-Zarr demands.
Dimensions dimensions_of_level(const StorePlan& plan, const std::vector<Axis>& axes, int level) {
  Dimensions dimensions;
  const auto add_axis = [&](char name, const char* type, std::int64_t chunk) {
    const auto axis = std::ranges::find(axes, std::toupper(name), &Axis::name);
    if (axis != axes.end()) {
      dimensions.push_back({name, type, axis->size, std::min(chunk, axis->size),
                            axis->step.value_or(1), axis->step ? name_of_unit(axis->unit) : ""});
    }
  };
  add_axis('t', "time", 1);
  if (plan.info.bands > 1) {
    dimensions.push_back({'c', "channel", plan.info.bands});
  }
  add_axis('z', "space", plan.depth);
  const std::optional<PixelSize>& stated = plan.info.metadata.pixel_size;
  const PixelSize pixel = stated.value_or(PixelSize{1, 1});
  const auto add_side = [&](char name, std::int64_t Size::* side, double step) {
    const std::int64_t size = plan.grid(level).image.*side;
    // Every level covers the same extent.
    const double growth = static_cast<double>(plan.info.size.*side) / static_cast<double>(size);
    dimensions.push_back(
        {name, "space", size, plan.tile.*side, step * growth, stated ? "micrometer" : ""});
  };
  add_side('y', &Size::height, pixel.height_um);
  add_side('x', &Size::width, pixel.width_um);
  return dimensions;
}

template <typename Projection>
Json list_of(const Dimensions& dimensions, const Projection& projection) {
  Json list = Json::array();
  for (const WrittenDimension& dimension : dimensions) {
    list.push_back(std::invoke(projection, dimension));
  }
  return list;
}

std::string name_of_dimension(const WrittenDimension& dimension) {
  return {dimension.name};
}

Json number_in(double value, SampleType type) {
  if (!traits(type).is_float) {
    return static_cast<std::int64_t>(value);
  }
  if (std::isinf(value)) {
    return value > 0 ? "Infinity" : "-Infinity";
  }
  return std::isnan(value) ? Json("NaN") : Json(value);
}

Json array_of_version_2(const StorePlan& plan, const Dimensions& dimensions) {
  const SampleTraits& sample = traits(plan.info.type);
  Json compressor;
  if (plan.codec == Codec::blosc) {
    compressor = {{"id", "blosc"},
                  {"cname", "zstd"},
                  {"clevel", plan.level},
                  {"shuffle", 1},
                  {"blocksize", 0}};
  } else if (plan.codec) {
    compressor = {{"id", plan.codec == Codec::gzip ? "gzip" : "zstd"}, {"level", plan.level}};
  }
  return {
      {"chunks", list_of(dimensions, &WrittenDimension::chunk)},
      {"dtype", fmt::format("{}{}{}", sample.bytes == 1 ? '|' : '<', sample.name[0], sample.bytes)},
      {"compressor", compressor},
      {"filters", nullptr},
      {"order", "C"},
      {"dimension_separator", "/"}};
}

Json extension(const char* name, const Json& settings) {
  return {{"name", name}, {"configuration", settings}};
}

Json array_of_version_3(const StorePlan& plan, const Dimensions& dimensions) {
  const Json bytes = extension("bytes", {{"endian", "little"}});
  Json codecs = Json::array({bytes});
  if (plan.codec == Codec::blosc) {
    codecs.push_back(extension("blosc", {{"cname", "zstd"},
                                         {"clevel", plan.level},
                                         {"shuffle", "shuffle"},
                                         {"typesize", plan.sample_bytes()},
                                         {"blocksize", 0}}));
  } else if (plan.codec == Codec::zstd) {
    codecs.push_back(extension("zstd", {{"level", plan.level}, {"checksum", false}}));
  } else if (plan.codec) {
    codecs.push_back(extension("gzip", {{"level", plan.level}}));
  }
  Json chunk = list_of(dimensions, &WrittenDimension::chunk);
  if (plan.shard_tiles > 0) {
    codecs = Json::array({extension(
        "sharding_indexed", {{"chunk_shape", chunk},
                             {"codecs", codecs},
                             {"index_location", "end"},
                             {"index_codecs", Json::array({bytes, Json{{"name", "crc32c"}}})}})});
    chunk = list_of(dimensions, [&](const WrittenDimension& each) {
      const std::int64_t most = each.name == 'x' || each.name == 'y' ? plan.shard_tiles : 1;
      return each.chunk * std::min(most, divide_up(each.size, each.chunk));
    });
  }
  return {{"node_type", "array"},
          {"data_type", traits(plan.info.type).name},
          {"chunk_grid", extension("regular", {{"chunk_shape", chunk}})},
          {"chunk_key_encoding", extension("default", {{"separator", "/"}})},
          {"codecs", codecs},
          {"dimension_names", list_of(dimensions, name_of_dimension)}};
}

Json multiscale_of(const StorePlan& plan, const std::vector<Axis>& axes) {
  const Dimensions full = dimensions_of_level(plan, axes, 0);
  Json datasets;
  for (int level = 0; level < plan.levels; ++level) {
    const Json scale = list_of(dimensions_of_level(plan, axes, level), &WrittenDimension::step);
    // A position is that of a pixel's centre.
    Json shift;
    for (std::size_t index = 0; index < full.size(); ++index) {
      shift.push_back((scale[index].get<double>() - full[index].step) / 2);
    }
    datasets.push_back({{"path", std::to_string(level)},
                        {"coordinateTransformations",
                         Json::array({Json{{"type", "scale"}, {"scale", scale}},
                                      Json{{"type", "translation"}, {"translation", shift}}})}});
  }
  const auto axis_of = [](const WrittenDimension& each) {
    Json axis{{"name", name_of_dimension(each)}, {"type", each.type}};
    if (!each.unit.empty()) {
      axis["unit"] = each.unit;
    }
    return axis;
  };
  return {
      {"name", plan.info.metadata.name}, {"axes", list_of(full, axis_of)}, {"datasets", datasets}};
}

BandMetadata band_of(const ImageInfo& info, int index) {
  return info.metadata.bands.empty() ? BandMetadata() : info.metadata.bands[index];
}

/// The channels of `omero`, each of which must have a colour and a window.
Json channels_of(const ImageInfo& info) {
  constexpr std::uint32_t white = 0xFFFFFF;
  const SampleTraits& sample = traits(info.type);
  Json channels;
  for (int index = 0; index < info.bands; ++index) {
    const BandMetadata band = band_of(info, index);
    std::uint32_t rgb = info.colour == Colour::rgb && index < 3 ? 0xFF0000 >> 8 * index : white;
    rgb = tiff::colour_of_channel(band.channel).value_or(rgb);
    const double least = sample.is_float ? 0 : sample.lowest;
    channels.push_back(
        {{"color", fmt::format("{:06X}", rgb)},
         {"active", !info.alpha || info.alpha->band != index},
         {"window", {{"min", least}, {"max", info.white}, {"start", 0}, {"end", info.white}}}});
    if (!band.name.empty()) {
      channels.back()["label"] = band.name;
    }
  }
  return channels;
}

Json own_attributes_of(const ImageInfo& info) {
  Json own{{"version", 1},
           {"kind", image_kind_names.at(static_cast<std::size_t>(info.kind))},
           {"colours", colour_bands(info.colour)},
           {"white", info.white}};
  if (info.alpha) {
    own["alpha"] = info.alpha->band;
    own["is_premultiplied"] = info.alpha->associated;
  }
  if (!info.icc_profile.empty()) {
    own["icc_profile"] = to_base64(info.icc_profile.text());
  }
  if (const std::optional<Resolution>& resolution = info.metadata.resolution;
      resolution && !info.metadata.pixel_size) {
    own["resolution"] = {resolution->across, resolution->down, resolution->unit};
  }
  if (info.nodata) {
    own["nodata"] = number_in(*info.nodata, info.type);
  }
  for (int index = 0; index < info.bands; ++index) {
    const BandMetadata band = band_of(info, index);
    own["bands"].push_back({{"scale", band.scale},
                            {"offset", band.offset},
                            {"unit", band.unit},
                            {"has_colour", band.channel.contains("Color")}});
  }
  return own;
}

std::string text_of(const Json& document) {
  return document.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

void add_group(const StorePlan& plan, const std::vector<Axis>& axes, Documents& documents) {
  Json ome{{"multiscales", Json::array({multiscale_of(plan, axes)})}};
  const char* version = plan.version == 2 ? "0.4" : "0.5";
  if (plan.info.kind == ImageKind::labels && !traits(plan.info.type).is_float) {
    ome["image-label"] = plan.version == 2 ? Json{{"version", version}} : Json::object();
  } else {
    ome["omero"] = {{"channels", channels_of(plan.info)}};
  }
  (plan.version == 2 ? ome["multiscales"][0] : ome)["version"] = version;
  Json attributes = plan.version == 2 ? ome : Json{{"ome", ome}};
  attributes[own_attributes] = own_attributes_of(plan.info);
  if (plan.version == 2) {
    documents.files[".zgroup"] = text_of({{"zarr_format", 2}});
    documents.files[".zattrs"] = text_of(attributes);
  } else {
    documents.files["zarr.json"] =
        text_of({{"zarr_format", 3}, {"node_type", "group"}, {"attributes", attributes}});
  }
}

}  // namespace

Documents describe_store(const StorePlan& plan, const std::vector<Axis>& axes) {
  Documents documents;
  add_group(plan, axes, documents);
  for (int level = 0; level < plan.levels; ++level) {
    const Dimensions dimensions = dimensions_of_level(plan, axes, level);
    Json array = (plan.version == 2 ? array_of_version_2 : array_of_version_3)(plan, dimensions);
    array["zarr_format"] = plan.version;
    array["shape"] = list_of(dimensions, &WrittenDimension::size);
    array["fill_value"] = number_in(plan.info.nodata.value_or(0), plan.info.type);
    const std::string path =
        fmt::format("{}/{}", level, plan.version == 2 ? ".zarray" : "zarr.json");
    documents.files[path] = text_of(array);
    // The chunks are laid out by what a reader will make of the metadata.
    documents.arrays.push_back(Array::of({{path}, path, plan.version, true, array}));
    documents.dimensions.resize(dimensions.size());
    std::ranges::transform(dimensions, documents.dimensions.begin(), &WrittenDimension::name);
  }
  return documents;
}

}  // namespace millrace::formats::zarr
