#pragma once

#include <vector>

#include "formats/tiff/series.hpp"

// Akoya's (formerly PerkinElmer's) slides, in which every page describes itself in XML.
namespace millrace::formats::tiff {

bool is_qptiff(const RawDirectory& first);

/// Tells the channels from their levels, and those from the thumbnail, the label and the overview.
void find_qptiff_roles(const Container& tiff, std::vector<Page>& pages);

/// One plane, whose channels are the full-size pages.
Contents read_qptiff_contents(const Container& tiff, const Pages& pages);

}  // namespace millrace::formats::tiff
