// Lays the tiles back to back in the packed buffer, with a work-group for each. A tile is its
// Huffman tables and then its stuffed codes. If those are longer than its pixels, the host gets the
// pixels instead.

INLINE Entry entry_of(__global const Record* record, int tile_bytes) {
  const bool for_host = record->bytes == 0 || record->stuffed_bytes > tile_bytes;
  const Entry entry = {0, for_host ? tile_bytes : sizeof(record->tables) + record->stuffed_bytes,
                       for_host};
  return entry;
}

__kernel void jpeg_pack(__global const Scan* scan, __global const uchar* samples, int4 chunk,
                        __global const Record* records, __global const uint* all_words,
                        int room_bytes, __global uchar* packed) {
  __local Amounts amounts;

  const int index = get_group_id(0);
  const int row_bytes = scan->width * scan->component_count;
  const int tile_bytes = row_bytes * scan->height;
  uint earlier_bytes = 0;
  FOR_EACH(earlier, index) {
    earlier_bytes += aligned(entry_of(records + earlier, tile_bytes).bytes);
  }
  __global const Record* record = records + index;
  Entry entry = entry_of(record, tile_bytes);
  entry.offset = get_num_groups(0) * sizeof(Entry) + sums_of(earlier_bytes, &amounts).total;
  if (is_first_item()) {
    ((__global Entry*)packed)[index] = entry;
  }

  __global uchar* out = packed + entry.offset;
  const Tile tile = tile_at(index, scan, samples, chunk);
  FOR_EACH(byte, entry.for_host ? tile_bytes : 0) {
    out[byte] = pixel_at(&tile, byte % row_bytes / tile.bands, byte / row_bytes)[byte % tile.bands];
  }
  FOR_EACH(table, entry.for_host ? 0 : TABLES) {
    ((__global HuffmanTable*)out)[table] = record->tables[table];
  }

  const int bytes = entry.for_host ? 0 : record->bytes;
  __global const uint* words = all_words + index * (room_bytes / 4);
  const Share share = share_of(divide_up(bytes, 4));
  out += sizeof(record->tables) + sums_of(count_escapes(words, share), &amounts).before;
  for (int byte = 4 * share.first; byte < min(4 * share.end, bytes); byte++) {
    const uchar value = out[byte] = ((__global const uchar*)words)[byte];
    if (value == 0xff) {
      (++out)[byte] = 0;
    }
  }
}
