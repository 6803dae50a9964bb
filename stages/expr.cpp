#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "core/error.hpp"
#include "stage/context.hpp"
#include "stage/pixel_rules.hpp"
#include "stage/same_grid.hpp"
#include "stages/builtin.hpp"
#include "stages/expr/formula.hpp"

namespace millrace::stages {
namespace {

using namespace stage;

/// A longer formula would only take longer to compile if it were written out for each band.
constexpr std::size_t most_unrolled_terms = 16;

/// Writes formulas as an OpenCL function. Nothing that the user typed enters its text: images
/// become numbered operands, and numbers become arguments.
class FormulaWriter {
 public:
  explicit FormulaWriter(Context& context) : context_(context) {}

  /// The formula for every band, or for band `only`.
  void add(const Formula& formula, std::optional<int> only) {
    bands_read_.emplace_back();
    const char* loop = formula.size() <= most_unrolled_terms
                           ? "  FOR_BANDS(bands) {\n"
                           : "  for (int band = 0; band < bands; band++) {\n";
    body_ += only ? fmt::format("  {{\n    const int band = {};\n", *only) : loop;
    for (std::size_t index = 0; index < formula.size(); ++index) {
      body_ += fmt::format("    const vreal term_{} = {};\n", index, code(formula[index], only));
    }
    body_ += fmt::format("    out[band] = term_{};\n  }}\n", formula.size() - 1);
    terms_ += formula.size();
  }

  /// The bands of the result of one formula for every band.
  int implied_bands() const {
    if (banded_ != nullptr) {
      return banded_->info.bands;
    }
    return images_.empty() || reads_band_number_ ? context_.input().info.bands : 1;
  }

  /// The image that lends its description to a result of `bands` bands.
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

  /// A band keeps the name of the one band that it is made from.
  Metadata metadata(int bands) const {
    Metadata result = model(bands).info.metadata;
    grid_.complete(result);
    if (banded_ == nullptr) {
      result.bands.assign(bands, {});
      for (std::size_t band = 0; band < bands_read_.size(); ++band) {
        if (bands_read_[band].size() == 1) {
          const auto [image, source] = *bands_read_[band].begin();
          const std::vector<BandMetadata>& described = image->info.metadata.bands;
          result.bands[band] = described.empty() ? BandMetadata{} : described[source];
          result.bands[band].colour_role.clear();
        }
      }
    }
    return result;
  }

  NodeId add_node(int bands) const {
    const Size size = model(bands).info.size;
    Call call{.file = "expr",
              .function = fmt::format("formula_{}", context_.next_id()),
              .cost = 3.0 * static_cast<double>(terms_)};
    std::vector<Operand> operands;
    std::string parameters;
    for (const Image* image : images_) {
      parameters += fmt::format("const vreal* image_{}, ", operands.size());
      operands.push_back({image->node});
    }
    call.arguments = {bands, LaunchInt{size.width}, LaunchInt{size.height}, numbers_};
    call.source = fmt::format(
        "INLINE void {}(Place place, {}int bands, int width, int height,\n"
        "    __constant real* numbers, vreal* out) {{\n{}}}\n",
        call.function, parameters, body_);
    return context_.add(size, bands, operands, call);
  }

 private:
  std::string code(const Term& term, std::optional<int> only) {
    if (term.kind == Term::Kind::number) {
      numbers_.push_back(term.number);
      return fmt::format("numbers[{}]", numbers_.size() - 1);
    }
    if (term.kind == Term::Kind::call) {
      return fmt::format("{}(term_{})", term.text, fmt::join(term.operands, ", term_"));
    }
    const std::map<std::string_view, std::string_view> built_in{
        {"x", "lane_columns(place)"}, {"y", "(real)place.y"},     {"band", "(real)band"},
        {"width", "(real)width"},     {"height", "(real)height"}, {"pi", "numbers[0]"},
        {"nodata", "NODATA"}};
    const auto found = built_in.find(term.text);
    const bool names_image = context_.named().contains(term.text);
    if (names_image && (found != built_in.end() || term.text == "v")) {
      fail(ErrorKind::job, "\"{}\" is both an image and a name of the formula's; rename the image",
           term.text);
    }
    if (found == built_in.end()) {
      return sample_code(term, only);
    }
    if (term.band) {
      fail(ErrorKind::job, "\"{}\" is not an image, so it has no bands", term.text);
    }
    reads_band_number_ = reads_band_number_ || term.text == "band";
    return std::string(found->second);
  }

  std::string sample_code(const Term& term, std::optional<int> only) {
    const Image& image = image_named(term.text);
    const std::size_t operand = operand_for(image, term.text);
    const int bands = image.info.bands;
    std::optional<int> band = term.band;
    if (!band) {
      band = bands == 1 ? 0 : only;
    }
    if (band) {
      if (*band >= bands) {
        fail(ErrorKind::job, "\"{}\" has no band {}; it has {}, counted from 0", term.text, *band,
             bands);
      }
      bands_read_.back().emplace(&image, *band);
      return fmt::format("image_{}[{}]", operand, *band);
    }
    if (banded_ != nullptr && banded_->info.bands != bands) {
      fail(ErrorKind::job,
           "\"{0}\" has {1} bands, but another image has {2}; pick one, as in {0}[0]", term.text,
           bands, banded_->info.bands);
    }
    banded_ = banded_ == nullptr ? &image : banded_;
    return fmt::format("image_{}[band]", operand);
  }

  const Image& image_named(const std::string& name) const {
    if (name == "v") {
      return context_.input();
    }
    const auto found = context_.named().find(name);
    if (found == context_.named().end()) {
      std::string images = "v";
      for (const auto& [known, image] : context_.named()) {
        images += ", " + known;
      }
      fail(ErrorKind::job,
           "the formula's \"{}\" is unknown; it knows {}, x, y, band, width, height, pi and nodata",
           name, images);
    }
    return found->second;
  }

  std::size_t operand_for(const Image& image, const std::string& name) {
    const auto known = std::ranges::find(images_, &image);
    if (known != images_.end()) {
      return known - images_.begin();
    }
    grid_.add(name, image.info);
    if (image.info.metadata.is_scaled() && !image.scale_is_chosen) {
      context_.warn(fmt::format(
          "\"{}\" has a scale and offset, but the formula sees its stored values: give the input "
          "`unscale: true`, or `unscale: false` if that is meant",
          name));
    }
    images_.push_back(&image);
    return images_.size() - 1;
  }

  Context& context_;
  std::vector<const Image*> images_;
  SameGrid grid_;
  /// For each formula, the single bands that it reads.
  std::vector<std::set<std::pair<const Image*, int>>> bands_read_;
  const Image* banded_ = nullptr;  ///< The first image of several bands that is read band by band.
  bool reads_band_number_ = false;
  std::vector<double> numbers_{std::numbers::pi};
  std::size_t terms_ = 0;
  std::string body_;
};

Image build_expr(Context& context) {
  const std::vector<std::string>& formulas = context.arguments().texts("formula");
  if (std::ssize(formulas) > max_bands) {
    fail(ErrorKind::job, "there are {} formulas; the limit is {} bands", formulas.size(),
         max_bands);
  }
  const bool is_list = formulas.size() > 1;
  FormulaWriter writer(context);
  for (int band = 0; band < std::ssize(formulas); ++band) {
    writer.add(parse_formula(formulas[band]), is_list ? std::optional(band) : std::nullopt);
  }
  const int bands = is_list ? static_cast<int>(formulas.size()) : writer.implied_bands();

  Image model = writer.model(bands);
  model.info.metadata = writer.metadata(bands);
  Image result = model.float32_by(writer.add_node(bands));
  result.may_be_missing = true;
  result.info.white = context.arguments().has("white") ? context.arguments().number("white")
                                                       : context.input().info.white;
  set_band_count(result.info, bands);
  return result;
}

}  // namespace

Definition expr_stage() {
  return {.name = "expr",
          .summary = "Works out a formula for each sample, as float32",
          .parameters = {{.name = "formula",
                          .kind = Kind::texts,
                          .help = "One for every band, or a list with one for each band",
                          .required = true},
                         {.name = "white",
                          .help = "The result's white level; the input's if not given",
                          .minimum = 0,
                          .above_minimum = true}},
          .result = "float32",
          .examples = {"v * x - y"},
          .build = build_expr};
}

}  // namespace millrace::stages
