#include "storage/output_file.hpp"

#include <sys/stat.h>

#include "tests/support/catch.hpp"
#include "tests/support/pictures.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::test {
namespace {

namespace fs = std::filesystem;

void publish_text(const fs::path& path, std::string_view text) {
  storage::OutputFile output(path, true);
  output.file().write(0, std::as_bytes(std::span(text)));
  output.finish();
  output.publish();
}

}  // namespace

TEST_CASE_METHOD(ScratchFolder, "an older file stays until the new one is published") {
  set_contents(path() / "a", "old");
  storage::OutputFile output(path() / "a", false);
  output.file().write(0, std::as_bytes(std::span("new").first(3)));
  output.finish();
  CHECK(contents_of(path() / "a") == "old");
  output.publish();
  CHECK(contents_of(path() / "a") == "new");
  CHECK(entry_count() == 1);
}

TEST_CASE_METHOD(ScratchFolder, "a temporary file cleans up, with a name or without") {
  using Naming = storage::TemporaryFile::Naming;
  const Naming naming = GENERATE(Naming::none, Naming::hidden);
  {
    const storage::TemporaryFile dropped(path(), "dropped", naming);
    storage::TemporaryFile kept(path(), "kept", naming);
    storage::TemporaryFile blocked(path(), "blocked", naming);
    CHECK(entry_count() == (naming == Naming::none ? 0 : 3));
    kept.rename(path() / "kept");
    CHECK_THAT(error_from(ErrorKind::file, [&] { blocked.rename(path() / "absent/file"); }),
               ContainsSubstring("blocked: cannot create"));
  }
  CHECK(entry_count() == 1);
  CHECK(fs::exists(path() / "kept"));
}

TEST_CASE_METHOD(ScratchFolder, "an output gets its folders, and the permissions of the umask") {
  const fs::path file = path() / "new/deeper" / std::string(255, 'n');
  const mode_t earlier = umask(027);
  publish_text(file, "text");
  umask(earlier);
  CHECK(fs::status(file).permissions() == static_cast<fs::perms>(0640));
}

TEST_CASE_METHOD(ScratchFolder, "an output that is a link writes to its target") {
  fs::create_symlink("second", path() / "first");
  fs::create_symlink("elsewhere/target", path() / "second");
  for (const char* text : {"while it dangles", "once it exists"}) {
    publish_text(path() / "first", text);
    CHECK(fs::is_symlink(path() / "first"));
    CHECK(contents_of(path() / "elsewhere/target") == text);
  }
}

TEST_CASE_METHOD(ScratchFolder, "a path that cannot be a file is refused at once") {
  const auto error_for = [&](const fs::path& file) {
    return error_from(ErrorKind::file, [&] { const storage::OutputFile output(file, true); });
  };
  REQUIRE(mkfifo((path() / "pipe").c_str(), 0600) == 0);
  fs::create_symlink("loop", path() / "loop");
  set_contents(path() / "file", "");
  CHECK_THAT(error_for(path()), ContainsSubstring("is a folder"));
  CHECK_THAT(error_for(path() / "pipe"), ContainsSubstring("is a device or a pipe"));
  CHECK_THAT(error_for(path() / "loop"), ContainsSubstring("loop: cannot create"));
  CHECK_THAT(error_for(path() / "file/below"),
             ContainsSubstring("below: cannot create: Not a directory"));
  CHECK_THAT(error_for(path() / std::string(300, 'n')), ContainsSubstring("too long"));

  CHECK_THAT(open_error(path()), ContainsSubstring("is a folder"));
  CHECK_THAT(open_error(path() / "pipe"), ContainsSubstring("is a device or a pipe"));
  CHECK_THAT(open_error(path() / "absent"), ContainsSubstring("No such file"));
  CHECK_THAT(open_error(path() / "file"), ContainsSubstring("is empty"));
}

TEST_CASE_METHOD(ScratchFolder, "running out of room is an error, and keeps the older file") {
  const auto [name, format] = GENERATE(table<std::string, OutputFormat>({
      {"a.tif", {.tile_px = 32}},
      {"a.tif", {.compression = Compression::none}},
      {"a.png", {}},
      {"a.jpg", {}},
      {"a.webp", {}},
      {"a.jp2", {}},
      {"a.ppm", {}},
  }));
  const fs::path file = path() / name;
  const Picture picture = Picture::noise(image_of({200, 150}, 3));
  write_picture(file, picture, format);
  const std::size_t whole_bytes = fs::file_size(file);
  set_contents(file, "older");
  for (const std::size_t room_bytes : {whole_bytes / 2, whole_bytes - 1}) {
    const std::string message = error_from(ErrorKind::file, [&] {
      const FileSizeLimit limit(room_bytes);
      write_picture(file, picture, format);
    });
    CHECK(message == file.string() + ": cannot write: File too large");
    CHECK(contents_of(file) == "older");
    CHECK(entry_count() == 1);
  }
}

}  // namespace millrace::test
