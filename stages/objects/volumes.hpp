#pragma once

#include <cstdint>

#include "graph/context.hpp"
#include "objects/functions.hpp"

// How a stage applies a function of pipeline/objects to each volume of a stack.
namespace millrace::stages {

/// Declares `connectivity`, and reads it.
graph::Parameter connectivity_parameter();
int connectivity_argument(const graph::Context& context);

/// Declares a number of pixels, which in a stack may span many slices.
graph::Parameter area_parameter(std::string name, std::string help);

/// Whether the stage's image is a stored mask whose nodata value is 0. Many masks declare that only
/// so that viewers hide their background.
bool has_zero_as_nodata(const graph::Context& context);

/// Adds a node that is the stage's input as an objects::MaskCode, with `for_nodata` where it is
/// missing.
graph::NodeId add_mask_codes(graph::Context& context, objects::MaskCode for_nodata);

/// Adds a node of one band that reads the results of `function` on `source`.
graph::NodeId add_volume_function(graph::Context& context, graph::NodeId source,
                                  objects::SharedFunction function, SampleType result_type);

/// The same, for a function that gives uint32 labels. Describes the stage's result.
graph::Image add_labelling(graph::Context& context, graph::NodeId source,
                           objects::SharedFunction function);

/// The same, for a function that gives some pixels of the stage's input the values of others.
/// `function_for` gets the type in which the pixels are exact.
graph::Image add_repainting(graph::Context& context,
                            const std::function<objects::SharedFunction(SampleType)>& function_for);

/// Describes a result of one band that has the place of `model`, but none of its values' meaning.
graph::Image new_quantity(const graph::Image& model, graph::NodeId node, SampleType type,
                          ImageKind kind);

}  // namespace millrace::stages
