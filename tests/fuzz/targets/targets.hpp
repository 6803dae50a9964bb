#pragma once

#include <string_view>

// Each target gives any bytes to one parser, and uses what comes out as a run would.
namespace millrace::fuzz {

using Target = void (*)(std::string_view bytes);

/// Formulas, one a line, to the source of their kernel.
void try_expr(std::string_view bytes);

/// A job's text, then flags, to the source of its kernels. A flag is a zero byte, a letter (i, o, O
/// and s as on the command line; v for --set; r for a resource) and a value. Paths are kept to a
/// folder of empty files.
void try_job(std::string_view bytes);

/// A TIFF, or else the description of a small stack, to some blocks of its planes, masks and
/// levels.
void try_tiff(std::string_view bytes);

/// A file or a packet to its metadata, which is then moved and written.
void try_metadata(std::string_view bytes);

/// Throws std::out_of_range unless `name` is what follows "try_" in a target's name.
Target target_named(std::string_view name);

/// Whether the target took the bytes, rather than refusing them. It throws what shows a bug.
bool accepts(Target target, std::string_view bytes);

}  // namespace millrace::fuzz
