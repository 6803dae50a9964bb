#include "plan/commands.hpp"

#include <algorithm>
#include <utility>

#include "plan/schedule.hpp"

namespace millrace::plan {
namespace {

Int4 int4_of(const Rect& rect) {
  return int4(rect.x, rect.y, rect.width, rect.height);
}

/// The parts of `outer` above, below, left and right of `inner`. Some may be empty.
std::array<Rect, 4> margins(const Rect& outer, const Rect& inner) {
  return {{{outer.x, outer.y, outer.width, inner.y - outer.y},
           {outer.x, inner.bottom(), outer.width, outer.bottom() - inner.bottom()},
           {outer.x, inner.y, inner.x - outer.x, inner.height},
           {inner.right(), inner.y, outer.right() - inner.right(), inner.height}}};
}

class CommandWriter {
 public:
  CommandWriter(const PlannedPass& planned, const Regions& regions, const KernelStyle& style,
                std::int64_t ring_slot)
      : pass_(planned.pass),
        program_(planned.program),
        decoded_(planned.schedule.decoded),
        launchings_(planned.schedule.launchings),
        regions_(regions),
        style_(style),
        ring_slot_(ring_slot) {}

  Commands write() && {
    for (const NodeId node : program_.uploads) {
      commands_.upload_bytes.push_back(upload_bytes(node));
    }
    for (const DecodedRead& read : decoded_) {
      add_gathering(read);
    }
    for (std::size_t kernel = 0; kernel < program_.kernels.size(); ++kernel) {
      for (const Term& term : program_.kernels[kernel].terms) {
        if (!term.source) {
          fill_edges_for(term.node);
        }
      }
      add_kernel(kernel);
    }
    for (std::size_t write = 0; write < pass_.writes.size(); ++write) {
      add_download(write);
    }
    return std::move(commands_);
  }

 private:
  std::int64_t upload_bytes(NodeId node) const {
    const Rect& rect = regions_.computed[node];
    if (const auto* read = std::get_if<graph::Read>(&pass_.graph[node].operation)) {
      const std::int64_t planes = read->planes ? read->planes->most_planes : 1;
      return read->is_resident
                 ? 0
                 : planes * rect.area() * pass_.graph[node].bands * traits(read->type).bytes;
    }
    return band_pitch(rect.width, style_) * rect.height * style_.real_bytes();
  }

  void add_gathering(const DecodedRead& read) {
    const NodeId node = program_.uploads[read.upload];
    const Rect& pixels = regions_.computed[node];
    const Grid grid{pass_.graph[node].size, read.format.block};
    commands_.upload_bytes[read.upload] =
        grid.span(pixels).area() * std::int64_t{sizeof(std::uint32_t)};
    commands_.gatherings.push_back({read.upload, pixels});
  }

  const Rect& written(std::size_t write) const {
    return regions_.stores.at(pass_.writes[write].store);
  }

  std::size_t upload_index(NodeId node) const {
    return std::ranges::lower_bound(program_.uploads, node) - program_.uploads.begin();
  }

  Launch& add_launch(std::size_t kernel, const Rect& area) {
    const Size item = kernel < launchings_.size() ? launchings_[kernel].item : style_.item;
    const Size items{divide_up(area.width, item.width), divide_up(area.height, item.height)};
    commands_.launches.push_back({kernel, items, {int4_of(area)}});
    return commands_.launches.back();
  }

  /// Adds a launch in which each work-item has one strip of one band, whatever the style's height.
  Launch& add_strips_launch(std::size_t kernel, const graph::Node& node, const Rect& result) {
    const Rect area = node.works_transposed() ? result.transposed() : result;
    const std::int64_t strips =
        divide_up(area.bottom(), node.strip_px()) - area.y / node.strip_px();
    Launch& launch = add_launch(kernel, area);
    launch.items.height = strips * node.bands;
    return launch;
  }

  Rect as_stored(NodeId node, const Rect& rect) const {
    return program_.transposed.contains(node) ? rect.transposed() : rect;
  }

  void bind(Launch& launch, const Source& source) const {
    if (const auto* read = std::get_if<graph::Read>(&pass_.graph[source.node].operation);
        read != nullptr && read->is_resident) {
      launch.arguments.emplace_back(BufferId{BufferId::Kind::ring, read->store - 1});
      launch.arguments.emplace_back(int4_of(Rect::of(pass_.graph[source.node].size)));
      return;
    }
    if (source.stored) {
      const auto [read, offset] = origin_of(pass_.graph, source.node);
      launch.arguments.emplace_back(BufferId{BufferId::Kind::upload, upload_index(read)});
      launch.arguments.emplace_back(int4_of(regions_.computed[read].moved(-offset.dx, -offset.dy)));
      return;
    }
    if (pass_.graph[source.node].is<graph::Table>()) {
      launch.arguments.emplace_back(BufferId{BufferId::Kind::upload, upload_index(source.node)});
    } else {
      launch.arguments.emplace_back(
          BufferId{BufferId::Kind::intermediate, program_.intermediate_of.at(source.node)});
    }
    const Rect held = as_stored(source.node, regions_.held[source.node]);
    const std::int64_t pitch = band_pitch(held.width, style_);
    launch.arguments.emplace_back(int4(held.x, held.y, pitch, pitch * held.height));
  }

  void fill_edges_for(NodeId user) {
    for (const graph::Operand& operand : pass_.graph[user].operands) {
      if (!operand.window) {
        continue;
      }
      const graph::Node& node = pass_.graph[operand.node];
      const Rect seen = as_stored(operand.node, operand.window(regions_.computed[user]));
      const Rect image = as_stored(operand.node, Rect::of(node.size));
      for (const Rect& margin : margins(seen, intersection(seen, image))) {
        if (!margin.empty()) {
          Launch& launch = add_launch(program_.kernels.size(), margin);
          bind(launch, {operand.node});
          launch.arguments.emplace_back(int4(image.width, image.height, node.bands,
                                             program_.sample_bytes(operand.node, style_)));
          launch.arguments.emplace_back(int4(static_cast<int>(operand.edge.mode),
                                             operand.edge.ones_begin, operand.edge.ones_end, 0));
        }
      }
    }
  }

  void add_kernel(std::size_t index) {
    const Kernel& kernel = program_.kernels[index];
    const graph::Node& root = pass_.graph[kernel.root];
    const Rect& area = kernel.write ? written(*kernel.write) : regions_.computed[kernel.root];
    Launch& launch = kernel.strip_px(pass_.graph) > 0 ? add_strips_launch(index, root, area)
                                                      : add_launch(index, area);
    for (const Source& source : kernel.sources) {
      bind(launch, source);
    }
    if (kernel.write && pass_.writes[*kernel.write].is_resident) {
      launch.arguments.emplace_back(
          BufferId{BufferId::Kind::ring, pass_.writes[*kernel.write].store});
      launch.arguments.emplace_back(
          int4_of(Rect::of(root.size).moved(0, -ring_slot_ * root.size.height)));
    } else if (kernel.write) {
      launch.arguments.emplace_back(BufferId{BufferId::Kind::download, *kernel.write});
      launch.arguments.emplace_back(int4_of(area));
    } else if (!root.only_measures()) {
      bind(launch, {kernel.root});
    }
    launch.arguments.insert(launch.arguments.end(), kernel.integers.begin(), kernel.integers.end());
    for (const double real : kernel.reals) {
      launch.arguments.push_back(style_.real_bits == 64 ? KernelArgument(real)
                                                        : KernelArgument(static_cast<float>(real)));
    }
  }

  void add_download(std::size_t index) {
    const Write& write = pass_.writes[index];
    const std::int64_t pixel_bytes =
        pass_.graph[write.node].bands * traits(write.packing.type).bytes;
    commands_.download_bytes.push_back(write.is_resident ? 0 : written(index).area() * pixel_bytes);
    if (write.packing.verbatim) {
      const Origin origin = origin_of(pass_.graph, write.node);
      const Rect& uploaded = regions_.computed[origin.node];
      const Rect copied =
          written(index).moved(origin.offset.dx - uploaded.x, origin.offset.dy - uploaded.y);
      commands_.copies.push_back(
          {upload_index(origin.node),
           index,
           {copied.x * pixel_bytes, copied.y, copied.width * pixel_bytes, copied.height},
           uploaded.width * pixel_bytes});
    }
  }

  const Pass& pass_;
  const Program& program_;
  const std::vector<DecodedRead>& decoded_;
  const std::vector<Launching>& launchings_;
  const Regions& regions_;
  const KernelStyle& style_;
  std::int64_t ring_slot_;
  Commands commands_;
};

}  // namespace

Int4 int4(std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t d) {
  return {static_cast<std::int32_t>(a), static_cast<std::int32_t>(b), static_cast<std::int32_t>(c),
          static_cast<std::int32_t>(d)};
}

Commands chunk_commands(const PlannedPass& planned, const Regions& regions,
                        const KernelStyle& style, std::int64_t ring_slot) {
  return CommandWriter(planned, regions, style, ring_slot).write();
}

}  // namespace millrace::plan
