#pragma once

#include <pugixml.hpp>
#include <string>

#include "core/metadata.hpp"

// Carries the parts of OME-XML that Millrace does not interpret from an input to an output.
namespace millrace::formats::tiff {

/// Moves the elements of all of OME's schemas, whatever their year and prefix, to the default
/// namespace, which is where the current schema has them.
void unify_ome_namespaces(pugi::xml_document& document);

/// OmeElements::document, and OmeElements::image.
Blob ome_document_elements(pugi::xml_node root);
Blob ome_image_elements(pugi::xml_node image);

/// The children of an element, as text that `append_elements` takes.
std::string elements_of(pugi::xml_node parent);
void append_elements(pugi::xml_node parent, std::string_view elements);

/// Adds a kept element's children to `to`, before and after those that it has, as they lay around
/// the kept child named `placeholder`. `to` also takes the namespace declarations that it lacks.
void surround_with_kept(pugi::xml_node to, pugi::xml_node kept, const char* placeholder);

/// Removes all the elements that an XPath selects.
void remove_elements(pugi::xml_node root, const std::string& xpath);

/// Removes the elements that refer to an ID which the document no longer has.
void remove_dangling_references(pugi::xml_node root);

}  // namespace millrace::formats::tiff
