#pragma once

#include "core/metadata.hpp"

namespace millrace::formats {

/// Removes the kinds of metadata that `kept` does not name. The palette always stays, since the
/// samples mean nothing without it. The ICC profile is no part of Metadata, and is the caller's.
void keep_only(Metadata& metadata, const KeptMetadata& kept);

}  // namespace millrace::formats
