#pragma once

#include <string_view>

// Each target gives any bytes to one parser, and uses what comes out as a run would.
namespace millrace::fuzz {

using Target = void (*)(std::string_view bytes);

/// Parses formulas, one a line, and generates their kernel's source.
void try_expr(std::string_view bytes);

/// Parses a job's text and then flags, and generates its kernels' source. A flag is a zero byte, a
/// letter (i, o, O and s as on the command line; v for --set; r for a resource) and a value. Paths
/// are kept to a folder of empty files.
void try_job(std::string_view bytes);

/// Opens a TIFF, or else the description of a small stack, and reads some blocks of its planes,
/// masks and levels.
void try_tiff(std::string_view bytes);

/// Parses the metadata of a file or a packet, then transforms it and writes it.
void try_metadata(std::string_view bytes);

/// Throws std::out_of_range unless `name` is what follows "try_" in a target's name.
Target target_named(std::string_view name);

/// Whether the target took the bytes, rather than refusing them. It throws what shows a bug.
bool accepts(Target target, std::string_view bytes);

}  // namespace millrace::fuzz
