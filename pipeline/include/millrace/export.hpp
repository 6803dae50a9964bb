#pragma once

/// Marks what the shared library shows to its users. All else is hidden.
#define MILLRACE_API __attribute__((visibility("default")))
