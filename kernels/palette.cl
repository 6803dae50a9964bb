// Computes what a viewer would show, for an output that cannot keep a palette, a polarity or a
// white.

// Inverts all bands but alpha about `white` if asked, and multiplies every band by `gain`.
INLINE void show_values(Place place, const vreal* in, int bands, int alpha_band, int inverts,
                        real white, real gain, vreal* out) {
  FOR_BANDS(bands) {
    out[band] = (inverts && band != alpha_band ? white - in[band] : in[band]) * gain;
  }
}

// `table` has `colours` numbers for each of its `entries`. An index past them is black. Bands after
// the index are multiplied by `gain`.
INLINE void look_up_palette(Place place, const vreal* in, Window table, int entries, int colours,
                            int bands, real gain, vreal* out) {
  const RealLanes indices = {in[0]};
  FOR_BANDS(colours) {
    RealLanes colour;
    for (int lane = 0; lane < LANES; lane++) {
      const real index = indices.lane[lane];
      colour.lane[lane] =
          index >= 0 && index < entries ? *sample_at(table, (int)index * colours + band, 0, 0) : 0;
    }
    out[band] = is_missing(in[0]) ? NODATA : colour.all;
  }
  for (int band = colours; band < bands; band++) {
    out[band] = in[band - colours + 1] * gain;
  }
}
