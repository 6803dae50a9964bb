#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.hpp"
#include "graph/context.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/same_grid.hpp"
#include "graph/stored_values.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"
#include "stages/custom/formula.hpp"
#include "stages/custom/formula_code.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

TermRange range_of_samples(const NodeType& type) {
  if (!type.integer) {
    return {};
  }
  // In float32, the highest 32-bit integer is rounded up to the next one.
  const SampleTraits& sample = traits(*type.integer);
  return {true, sample.lowest, sample.highest + (sample.bytes == 4 ? 1 : 0), type.may_be_missing};
}

/// Looks up the names of formulas. Nothing that the user typed enters the OpenCL text: images
/// become numbered operands, and numbers become arguments.
class FormulaBinder {
 public:
  explicit FormulaBinder(Context& context) : context_(context) {}

  /// Binds the formula for every band, or for band `only`.
  void bind(Formula& formula, std::optional<int> only) {
    bands_read_.emplace_back();
    reads_alpha_.push_back(false);
    const std::vector<bool> is_bit_field = bit_operands(formula);
    for (std::size_t index = 0; index < formula.size(); ++index) {
      if (formula[index].kind == Term::Kind::name) {
        formula[index] = bound_name(formula[index], only, is_bit_field[index]);
      }
    }
  }

  /// Whether the formula with that index reads the band of an alpha mask.
  bool reads_alpha(std::size_t formula) const { return reads_alpha_.at(formula); }

  const std::vector<NodeId>& operands() const { return operands_; }

  /// The default white of a result with `bands` bands.
  double implied_white(int bands) const {
    const Image& input = context_.input();
    const bool reads_input =
        images_.empty() || std::ranges::count(images_, input.node, &Image::node) > 0;
    const Image& source = reads_input ? input : model(bands);
    return bands == 3 ? source.white_of_colours.value_or(source.info.white) : source.info.white;
  }

  /// The result's band count when one formula serves every band.
  int implied_bands() const {
    if (banded_ != nullptr) {
      return banded_->info.bands;
    }
    return images_.empty() || reads_band_number_ ? context_.input().info.bands : 1;
  }

  /// The image whose description a result with `bands` bands inherits.
  const Image& model(int bands) const {
    if (banded_ != nullptr) {
      return *banded_;
    }
    const auto alike = std::ranges::find_if(
        images_, [&](const Image* image) { return image->info.bands == bands; });
    if (alike != images_.end()) {
      return **alike;
    }
    return images_.empty() ? context_.input() : *images_.front();
  }

  /// The result's metadata. A band that is computed from a single band keeps that band's name.
  Metadata metadata(int bands) const {
    Metadata result = model(bands).info.metadata;
    grid_.complete(result);
    if (banded_ == nullptr) {
      result.bands.assign(bands, {});
      for (std::size_t band = 0; band < bands_read_.size(); ++band) {
        if (bands_read_[band].size() == 1) {
          const auto& [read, image] = *bands_read_[band].begin();
          const std::vector<BandMetadata>& described = image->info.metadata.bands;
          result.bands[band] = described.empty() ? BandMetadata{} : described[read.second];
          result.bands[band].colour_role.clear();
        }
      }
    }
    return result;
  }

 private:
  /// How an image is prepared before a formula reads it. Each view includes the ones before it.
  enum class View { physical, masked, paired };

  Term bound_name(const Term& term, std::optional<int> only, bool is_bit_field) {
    const auto name = [](const char* code, double largest) {
      return Term{.kind = Term::Kind::name,
                  .number = largest,
                  .text = code,
                  .range = {true, 0, largest, false}};
    };
    const auto side = static_cast<double>(
        std::max(context_.input().info.size.width, context_.input().info.size.height));
    const std::map<std::string_view, Term> built_in{
        {"x", name("lane_columns(place)", side)},
        {"y", name("(real)place.y", side)},
        {"band", only ? Term{.number = static_cast<double>(*only)} : name("(real)band", max_bands)},
        {"width", name("(real)width", side)},
        {"height", name("(real)height", side)},
        {"pi", {.number = std::numbers::pi}},
        {"nodata", {.kind = Term::Kind::name, .text = "NODATA", .range = {.is_whole = true}}}};
    const auto found = built_in.find(term.text);
    const bool names_image = context_.named().contains(term.text);
    if (names_image && (found != built_in.end() || term.text == "v")) {
      fail(ErrorKind::job, "\"{}\" is both an image and a name of the formula's; rename the image",
           term.text);
    }
    if (found == built_in.end()) {
      return bound_sample(term, only, is_bit_field);
    }
    if (term.band || term.band_name) {
      fail(ErrorKind::job, "\"{}\" is not an image, so it has no bands", term.text);
    }
    reads_band_number_ = reads_band_number_ || term.text == "band";
    return found->second;
  }

  Term bound_sample(const Term& term, std::optional<int> only, bool is_bit_field) {
    const Image& named = image_named(term.text);
    if (std::ranges::count(images_, &named) == 0) {
      grid_.add(term.text, named.info);
      images_.push_back(&named);
    }
    const int bands = named.info.bands;
    std::optional<int> band = term.band_name ? band_named(named.info, *term.band_name) : term.band;
    View view = band == alpha_band_of(named.info) ? View::physical : View::masked;
    if (!band && bands == 1) {
      band = 0;
    } else if (!band) {
      band = only;
      view = View::paired;
      band_order_ = band_order_ == nullptr ? &named : band_order_;
    }
    if (has_alpha_mask(named.info) && (!band || band == alpha_band_of(named.info))) {
      reads_alpha_.back() = true;
    }
    const Image& image = view_of(is_bit_field ? as_stored(named) : named, view);
    if (band) {
      if (*band >= bands) {
        fail(ErrorKind::job, "\"{}\" has no band {}; it has {}, counted from 0", term.text, *band,
             bands);
      }
      bands_read_.back().emplace(std::pair(image.node, *band), &image);
    } else if (banded_ == nullptr) {
      banded_ = &named;
    } else if (banded_->info.bands != bands) {
      fail(ErrorKind::job,
           "\"{0}\" has {1} bands, but another image has {2}; pick one, as in {0}[0]", term.text,
           bands, banded_->info.bands);
    }
    const SampleTraits& sample = traits(image.info.type);
    return {.kind = Term::Kind::name,
            .number = sample.is_float ? largest_exact_float32 : sample.highest + 1,
            .text = fmt::format("image_{}{}", operand_for(image.node), band ? "" : "[band]"),
            .band = band,
            .range = range_of_samples(context_.type_of(image.node))};
  }

  /// Returns the image without unscaling. Bitwise operators work on the values that the file
  /// stores.
  const Image& as_stored(const Image& image) {
    if (!image.info.metadata.is_scaled()) {
      return image;  // NOLINT(bugprone-return-const-ref-from-parameter): the context owns it.
    }
    Image& stored = stored_images_.try_emplace(&image, image).first->second;
    stored.scale_is_chosen = true;
    return stored;
  }

  const Image& view_of(const Image& image, View view) {
    const std::pair key(&image, view);
    if (const auto found = views_.find(key); found != views_.end()) {
      return found->second;
    }
    if (view == View::physical) {
      return views_[key] = physical_values(context_, image);
    }
    if (view == View::masked) {
      Image masked = view_of(image, View::physical);
      if (has_alpha_mask(image.info)) {
        masked.node = clear_to_nodata(context_, masked).node;
      }
      return views_[key] = std::move(masked);
    }
    return views_[key] = paired_by_name(context_, view_of(image, View::masked), band_order_->info);
  }

  const Image& image_named(const std::string& name) const {
    if (name == "v") {
      return context_.input();
    }
    if (!context_.named().contains(name)) {
      std::string images = "v";
      for (const auto& [known, image] : context_.named()) {
        images += ", " + known;
      }
      fail(ErrorKind::job,
           "the formula's \"{}\" is unknown; it knows {}, x, y, band, width, height, pi and nodata",
           name, images);
    }
    return context_.image(name);
  }

  std::size_t operand_for(NodeId node) {
    const std::size_t operand = std::ranges::find(operands_, node) - operands_.begin();
    if (operand == operands_.size()) {
      operands_.push_back(node);
    }
    return operand;
  }

  Context& context_;
  std::vector<const Image*> images_;  ///< The images that the formulas name, in order of first use.
  std::map<std::pair<const Image*, View>, Image> views_;
  std::map<const Image*, Image> stored_images_;
  std::vector<bool> reads_alpha_;  ///< One entry for each formula.
  std::vector<NodeId> operands_;
  SameGrid grid_;
  /// For each formula, the single bands that it reads, with the image that describes each.
  std::vector<std::map<std::pair<NodeId, int>, const Image*>> bands_read_;
  const Image* banded_ = nullptr;  ///< The first image of several bands that is read band by band.
  const Image* band_order_ = nullptr;  ///< The image with whose bands the others' are paired.
  bool reads_band_number_ = false;
};

std::vector<Formula> parse_formulas(const std::vector<std::string>& texts) {
  if (std::ssize(texts) > max_bands) {
    fail(ErrorKind::job, "there are {} formulas; the limit is {} bands", texts.size(), max_bands);
  }
  std::vector<Formula> formulas;
  std::size_t terms = 0;
  for (const std::string& text : texts) {
    terms += formulas.emplace_back(parse_formula(text)).size();
    if (terms > max_formula_terms) {
      fail(ErrorKind::job, "the formulas have more than {} terms in all", max_formula_terms);
    }
  }
  return formulas;
}

Image build_expr(Context& context) {
  const Arguments& arguments = context.arguments();
  std::vector<Formula> formulas = parse_formulas(arguments.texts("formula"));
  const bool is_list = formulas.size() > 1;
  FormulaBinder binder(context);
  for (int band = 0; band < std::ssize(formulas); ++band) {
    binder.bind(formulas[band], is_list ? std::optional(band) : std::nullopt);
  }
  if (std::ranges::any_of(formulas, has_wide_integers)) {
    context.prefer_float64();
  }
  const int bands = is_list ? static_cast<int>(formulas.size()) : binder.implied_bands();
  Image model = binder.model(bands);
  model.info.metadata = binder.metadata(bands);
  Image result = precise_float_image(
      context, model, add_formulas(context, formulas, binder.operands(), model.info.size, bands));
  result.may_be_missing = true;
  result.info.white =
      arguments.has("white") ? arguments.number("white") : binder.implied_white(bands);
  if (!arguments.has("white") && result.info.white != context.input().info.white) {
    context.mark_revised();
  }
  if (arguments.has("white") || bands == 3) {
    result.white_of_colours.reset();
  }
  set_band_count(result.info, bands);
  if (!has_alpha_mask(result.info)) {
    return result;
  }
  // Arithmetic on the mask's band, as in a - b, gives zeros that do not mean missing pixels.
  const std::size_t alpha_formula = is_list ? alpha_band_of(result.info) : 0;
  if (binder.reads_alpha(alpha_formula) && formulas[alpha_formula].size() > 1) {
    result.info.alpha.reset();
    result.info.masked = true;
    result.had_alpha_mask = true;
  } else {
    result.node = add_nodata_to_clear(context, result);
  }
  return result;
}

}  // namespace

Definition expr_stage() {
  return {.name = "expr",
          .summary = "Works out a formula for each sample",
          .parameters = {{.name = "formula",
                          .kind = Kind::texts,
                          .help = "One for every band, or a list with one for each band",
                          .required = true,
                          .is_formula = true},
                         {.name = "white",
                          .help = "The result's white level; the input's if not given",
                          .minimum = 0,
                          .above_minimum = true}},
          .result = "float32, or float64 at that precision",
          .examples = {"v * x - y", "(v >> 2 & 7 ^ x // 3) + bit(v, 1) + (y in [4, 5])",
                       "sin(sin(sin(sin(sin(sin(sin(sin(sin(sin(sin(sin(sin(sin(sin(sin(sin("
                       "v + x)))))))))))))))))"},
          .build = build_expr};
}

}  // namespace millrace::stages
