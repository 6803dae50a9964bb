#include "formats/raw_blocks.hpp"

#include <fstream>

#include "tests/support/catch.hpp"
#include "tests/support/pictures.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::test {

TEST_CASE_METHOD(ScratchFolder,
                 "a spool gives back the blocks that were written, and has no name") {
  // The last two need more pieces than one system call takes, and a long run of padding.
  const Size block = GENERATE(Size{7, 300}, Size{20, 64}, Size{16, 1200}, Size{3000, 100});
  const Picture picture = Picture::noise(image_of({20, 1300}, 3, SampleType::uint16));
  formats::Spool spool = formats::create_spool(path(), picture.info, block);
  const Grid grid = spool.source->header().layout.grid;
  REQUIRE(grid.block == block);

  Picture expected = Picture::blank(picture.info);
  for (std::int64_t index = grid.count() - 2; index >= 0; --index) {
    write_block(*spool.sink->writer({}), grid, index, picture);
    copy_overlap(picture.view().subview(grid.rect(index)), expected.view());
  }
  spool.sink.reset();
  CHECK(read_picture(*spool.source).same_pixels(expected));
  CHECK(entry_count() == 0);
}

TEST_CASE_METHOD(ScratchFolder, "a spool that cannot be made names its folder") {
  const std::filesystem::path file = path() / "file";
  std::ofstream(file).put('x');
  CHECK(error_from(ErrorKind::file, [&] {
          formats::create_spool(file, image_of({9, 9}), {3, 3});
        }) == "a temporary file in " + file.string() + ": cannot create: Not a directory");
}

}  // namespace millrace::test
