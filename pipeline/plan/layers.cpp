#include "plan/layers.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "graph/pixel_rules.hpp"
#include "plan/inputs.hpp"
#include "plan/outputs.hpp"
#include "plan/rings.hpp"
#include "plan/shares.hpp"

namespace millrace::plan {
namespace {

/// The most levels that one pass makes. A swath must be as wide as a tile of the last level, so
/// memory doubles with each level. With three, a sixty-fourth of the image is spooled.
constexpr int most_halvings = 3;

/// A side of one pixel is not uneven, since it stays as it is.
bool is_uneven(std::int64_t side_px) {
  return side_px > 1 && side_px % 2 == 1;
}

/// The writes of passes that may run side by side. Each generation reads what the one before it
/// spooled.
using Generations = std::vector<std::vector<Write>>;

class LayersBuilder {
 public:
  LayersBuilder(const Description& description, std::size_t output, const OutputLayers& layers,
                Graph& graph, std::vector<Store>& stores, Generations& generations)
      : output_(output),
        info_(description.outputs[output]),
        full_size_(description.writes[output]),
        result_(description.results[output]),
        layers_(layers),
        graph_(graph),
        stores_(stores),
        generations_(generations),
        node_(result_.values) {}

  void build() {
    generations_.front().push_back(full_size_);
    write_mask(0);
    const int kept_level = level_in_parts(stores_[full_size_.store].layout.files(),
                                          layers_.stores.rbegin()->first.level, layers_.shards);
    for (int level = 1; layers_.stores.contains({level}); ++level) {
      halve();
      Packing packing = rounding();
      if (level == kept_level ||
          (halvings_ == most_halvings && layers_.stores.contains({level + 1}))) {
        spool(level == kept_level ? std::optional(KeptLevel{output_, level}) : std::nullopt);
        packing.verbatim = !has_mask();
      }
      write(node_, layers_.stores.at({level}), packing);
      write_mask(level);
    }
  }

 private:
  bool has_mask() const { return layers_.stores.contains({0, true}); }

  Packing rounding() const {
    Packing packing = full_size_.packing;
    packing.verbatim = false;
    return packing;
  }

  void write(NodeId node, StoreId store, const Packing& packing) {
    generations_.resize(std::max(generations_.size(), generation_ + 1));
    generations_[generation_].push_back({node, store, packing, halvings_});
  }

  void write_mask(int level) {
    if (!has_mask()) {
      return;
    }
    const StoreId store = layers_.stores.at({level, true});
    if (level == 0 && result_.moved_mask) {
      write(*result_.moved_mask, store, {.verbatim = true});
      return;
    }
    const graph::Call call{"masks", "make_mask", {info_.bands}, 2.0 * info_.bands};
    write(add_node(graph_, {"mask", graph_[node_].size, 1, {{node_}}, call}), store, {});
  }

  graph::Call halving_call(Size above) const {
    if (layers_.filter == LevelsFilter::nearest) {
      return {"levels", "halve_by_nearest", {info_.bands}, 4};
    }
    const bool is_mode = layers_.filter == LevelsFilter::mode;
    const Packing& packing = full_size_.packing;
    const SampleTraits& sample = traits(info_.type);
    if (!is_mode && sample.bytes <= 2 && !info_.nodata && !has_mask() && !info_.alpha &&
        !result_.may_be_missing) {
      const bool is_whole = node_ != result_.values || packing.verbatim;
      return {"levels",
              "halve_plain_integers",
              {info_.bands, graph::LaunchInt{above.width}, graph::LaunchInt{above.height},
               static_cast<int>(is_whole), sample.lowest, sample.highest},
              20};
    }
    graph::Call call{"levels",
                     is_mode ? "halve_by_mode" : "halve_by_mean",
                     {info_.bands, graph::weighting_band(info_),
                      static_cast<int>(info_.alpha && info_.alpha->is_mask),
                      graph::LaunchInt{above.width}, graph::LaunchInt{above.height}},
                     40};
    std::ranges::move(
        rounding_arguments(packing, info_.nodata || has_mask() ? NAN : packing.missing),
        std::back_inserter(call.arguments));
    return call;
  }

  /// Adds the next level. Along an uneven side, each of its pixels also overlaps the pixel before
  /// its own pair.
  void halve() {
    const Size above = graph_[node_].size;
    const bool blends = layers_.filter != LevelsFilter::nearest;
    const std::int64_t left = blends && is_uneven(above.width) ? 1 : 0;
    const std::int64_t top = blends && is_uneven(above.height) ? 1 : 0;
    const graph::Operand square{node_, [=](const Rect& rect) {
                                  return Rect{2 * rect.x - left, 2 * rect.y - top,
                                              2 * rect.width + left, 2 * rect.height + top};
                                }};
    node_ =
        add_node(graph_, {"levels", halved(above, 1), info_.bands, {square}, halving_call(above)});
    ++halvings_;
  }

  /// Spools the latest level. With a mask, no stored value stands for nodata, so the spool holds
  /// floats.
  void spool(std::optional<KeptLevel> kept) {
    Packing packing = rounding();
    graph::Read read = read_of(stores_.size(), info_);
    if (has_mask()) {
      const bool is_narrow = traits(info_.type).bytes < 4 || info_.type == SampleType::float32;
      read = {read.store, is_narrow ? SampleType::float32 : SampleType::float64};
      packing = {.type = read.type, .missing = NAN};
    }
    const Size size = graph_[node_].size;
    const Size block = smaller(halved(stores_[full_size_.store].layout.grid.block, 1), size);
    stores_.push_back({"spool of levels", {{size, block}}, info_.bands, read.type, true});
    stores_.back().kept = kept;
    write(node_, read.store, packing);

    node_ = add_node(graph_, {"levels", size, info_.bands, {}, read, info_.kind});
    halvings_ = 0;
    ++generation_;
  }

  std::size_t output_;
  const ImageInfo& info_;
  const Write& full_size_;
  const Result& result_;
  const OutputLayers& layers_;
  Graph& graph_;
  std::vector<Store>& stores_;
  Generations& generations_;
  NodeId node_;  ///< The latest level.
  int halvings_ = 0;
  std::size_t generation_ = 0;
};

}  // namespace

int level_in_parts(const Grid& tiles, int last_level, int shards) {
  return shards == 0 ? 0 : level_to_keep(tiles, shards, std::min(last_level, most_halvings));
}

LevelsFilter levels_filter_for(const ImageInfo& info, const OutputFormat& format) {
  const bool is_bilevel = format.compression == Compression::g4;
  const bool is_labels = info.kind == ImageKind::labels;
  LevelsFilter usual = is_bilevel ? LevelsFilter::nearest : LevelsFilter::mean;
  if (is_labels) {
    usual = LevelsFilter::mode;
  }
  // Averaging bits or a palette's indices would give invalid values.
  const bool has_no_mean = is_bilevel || (is_labels && !info.metadata.palette.empty());
  return has_no_mean && format.levels_filter == LevelsFilter::mean
             ? usual
             : format.levels_filter.value_or(usual);
}

Revision revision_of_levels(const ImageInfo& info, const OutputFormat& format, int last_level) {
  const LevelsFilter filter = levels_filter_for(info, format);
  if (last_level == 0 || filter == LevelsFilter::nearest) {
    return Revision::first;
  }
  bool has_changed = filter == LevelsFilter::mode || !info.metadata.palette.empty() ||
                     (info.alpha && (info.alpha->is_mask || info.nodata)) ||
                     read_of(0, info).nodata_margin > 0;
  for (int level = 0; level < last_level; ++level) {
    const Size size = halved(info.size, level);
    has_changed = has_changed || is_uneven(size.width) || is_uneven(size.height);
  }
  return has_changed ? Revision::second : Revision::first;
}

Work work_for_layers(const Description& description, std::vector<Store> stores,
                     const std::vector<OutputLayers>& outputs) {
  Work work{std::move(stores)};
  const auto add_passes = [&](std::vector<Pass> passes, Product product) {
    for (Pass& pass : passes) {
      pass.product = product;
      work.passes.push_back(std::move(pass));
    }
  };
  for (std::size_t ring = 0; ring < description.rings.size(); ++ring) {
    const Write& write = description.rings[ring];
    if (is_ring_needed(description, ring)) {
      add_passes(earlier_passes(description.graph, {write}, description.tiles), {true, ring});
      add_passes({extract_pass(description.graph, {write})}, {true, ring});
    }
  }
  if (outputs.empty()) {
    add_passes(earlier_passes(description.graph, {}, description.tiles), {});
  }

  const std::vector<Product> products = output_products(description);
  for (std::size_t first = 0; first < outputs.size(); ++first) {
    Graph graph = description.graph;
    Generations generations(1);
    std::vector<Write> full_sizes;
    for (std::size_t output = first; output < outputs.size(); ++output) {
      if (products[output].index == first) {
        full_sizes.push_back(description.writes[output]);
        LayersBuilder(description, output, outputs[output], graph, work.stores, generations)
            .build();
      }
    }
    if (!full_sizes.empty()) {
      add_passes(earlier_passes(description.graph, full_sizes, description.tiles), products[first]);
    }
    for (const std::vector<Write>& writes : generations) {
      add_passes(passes_by_size(graph, writes), products[first]);
    }
  }
  return work;
}

}  // namespace millrace::plan
