#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "api/json.hpp"

struct sqlite3;

namespace millrace::server {

/// An SQLite file, for one thread at a time. Failures are ErrorKind::file, with the path.
class Database {
 public:
  explicit Database(const std::filesystem::path& file);

  /// Runs one statement. `values` are bound to its parameters, and each row is a JSON object.
  std::vector<Json> query(const std::string& sql, const std::vector<Json>& values = {});
  /// Runs several statements.
  void execute(const std::string& sql);

 private:
  void check(int status) const;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace millrace::server
