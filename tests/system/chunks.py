"""The pieces of PNG and JPEG files, for tests that put files together or take them apart."""

import struct
import zlib

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def png_chunk(kind, content):
    checked = kind + content
    return struct.pack(">I", len(content)) + checked + struct.pack(">I", zlib.crc32(checked))


def png_chunks(png):
    """Each chunk's type and content, in order."""
    chunks, offset = [], len(PNG_SIGNATURE)
    while offset < len(png):
        length, kind = struct.unpack_from(">I4s", png, offset)
        chunks.append((kind, png[offset + 8 : offset + 8 + length]))
        offset += 12 + length
    return chunks


def add_png_chunks(path, *chunks):
    """Inserts chunks after a PNG file's header."""
    png = path.read_bytes()
    path.write_bytes(png[:33] + b"".join(png_chunk(*chunk) for chunk in chunks) + png[33:])


def jpeg_segment(number, content):
    return struct.pack(">HH", 0xFFE0 + number, len(content) + 2) + content


def jpeg_segments(jpeg):
    """The content of each segment before the pixels."""
    segments, offset = [], 2
    while jpeg[offset + 1] != 0xDA:
        (length,) = struct.unpack_from(">H", jpeg, offset + 2)
        segments.append(jpeg[offset + 4 : offset + 2 + length])
        offset += 2 + length
    return segments
