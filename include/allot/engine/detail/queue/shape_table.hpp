#pragma once

#include <allot/engine/detail/queue/failure.hpp>
#include <allot/engine/detail/queue/shape_set.hpp>

namespace allot::detail {

/// Numbers the shapes that are waiting, so that sets of them are a few words. Shapes of one kind
/// whose spans lie in one band share a number.
///
/// Where numbers run short, a shape shares one whatever its CPUs, its memory and its span past
/// eight hours, and failing that with all of about its width and span.
class shape_table {
 public:
  /// Numbers that nothing rules out: for unprotected shapes that the table has no room for, and for
  /// jobs that could use their own reservations.
  static constexpr std::size_t unlisted = 254;
  static constexpr std::size_t reserving = 255;

  /// With `exact_terms`, a policy may tell any two spans or minimum runtimes apart.
  explicit shape_table(bool exact_terms);

  [[nodiscard]] std::size_t acquire(const shape& wanted);

  void release(std::size_t bit) {
    if (bit < most_listed && --entries_[bit].lanes == 0) --in_use_;
  }

  /// The numbers that have passed to other shapes since this was last called.
  [[nodiscard]] shape_set take_renumbered() { return std::exchange(renumbered_, {}); }

  /// No protected shape with this number lies in a shorter band.
  [[nodiscard]] std::size_t least_band(std::size_t bit) const { return least_bands_[bit]; }

  /// At least every waiting shape that a block of `width` GPUs could serve.
  [[nodiscard]] const shape_set& up_to(int width) const { return up_to_[slot(width)]; }

  /// The protected shapes of this band and of all longer ones.
  [[nodiscard]] const shape_set& from_band(std::size_t band) const { return from_band_[band]; }

  /// The shapes of jobs that run already, on at least so many borrowed GPUs.
  [[nodiscard]] const shape_set& borrowing(int width = 1) const {
    return borrowing_[std::min<std::size_t>(std::bit_width(static_cast<unsigned>(width - 1)),
                                            widths)];
  }

  /// Shapes that have the same footprint as those with this number.
  [[nodiscard]] shape_set same_size(std::size_t bit) const {
    return bit < most_listed ? entries_[bit].same_size : shape_set{};
  }

  /// Those of some shapes whose jobs are all funded, and would be promised more than this.
  [[nodiscard]] shape_set dearer_than(double gpu_hours, shape_set among) const;

  [[nodiscard]] const shape_set& unfunded() const { return unfunded_; }
  /// Funded jobs that cannot checkpoint never borrow.
  [[nodiscard]] const shape_set& fragile() const { return fragile_; }

  /// Whether the policies treat two shapes of one kind alike, if the claims do.
  [[nodiscard]] bool are_comparable(const shape& one, const shape& other) const {
    return !exact_terms_ || (one.span == other.span && one.min_runtime == other.min_runtime);
  }

  /// The shapes that are sure to fail as one with this number has.
  [[nodiscard]] shape_set hopeless(std::size_t bit, const failure& failed) const;

  /// The shapes that have enough in `spare` for at least one GPU.
  [[nodiscard]] shape_set served_by(const resources& spare) const {
    shape_set found = unnamed_;
    for (const demand& next : demands_) {
      if (fits_in(next.per_gpu, spare)) found |= next.shapes;
    }
    return found;
  }

 private:
  struct entry {
    /// What all its shapes have in common.
    shape key{};
    /// Bounds on all those that have had the number.
    job_terms least{};
    job_terms most{};
    int lanes = 0;
    /// Those of the same kind, and those of the same footprint.
    shape_set alike{};
    shape_set same_size{};
  };

  struct demand {
    resources per_gpu{};
    shape_set shapes{};
  };

  /// Widths of 1, 2, 4, 8 and 16 GPUs or more have numbers that are always there.
  static constexpr std::size_t widths = 5;
  static constexpr std::size_t first_borrowing = unlisted - widths;
  static constexpr std::size_t most_listed = first_borrowing - widths * span_bands;
  /// Once so many numbers are in use, CPUs and memory get no more of their own.
  static constexpr std::size_t roomy = 96;
  /// Nor then do the bands above this one, of eight hours.
  static constexpr std::size_t long_band = 6;
  static constexpr std::size_t slots = 40;

  [[nodiscard]] static std::size_t width_of(int gpus) {
    return std::min<std::size_t>(std::bit_width(static_cast<unsigned>(gpus)), widths) - 1;
  }

  /// One for each width up to 32, and then for each doubling.
  [[nodiscard]] static std::size_t slot(int width) {
    const auto gpus = static_cast<unsigned>(width);
    return gpus <= 32 ? gpus : std::min<std::size_t>(27U + std::bit_width(gpus), slots - 1);
  }

  [[nodiscard]] std::size_t number_for(const shape& wanted);
  /// The number of this key, given now if need be; or `unlisted` if that would put over `most` in
  /// use.
  [[nodiscard]] std::size_t number_of(const shape& key, std::size_t band, std::size_t most);
  void list(std::size_t bit, const shape& key, std::size_t band);
  void place(std::size_t bit, int width, std::optional<std::size_t> band);

  bool exact_terms_;
  buffer<entry> entries_;
  buffer<std::uint32_t> hashes_;
  /// For each number, no shape that has had it asks for fewer GPU-hours.
  std::array<float, reserving + 1> least_gpu_hours_{};
  std::size_t last_reused_ = 0;
  buffer<demand> demands_;
  std::array<shape_set, slots> up_to_{};
  std::array<shape_set, span_bands + 1> from_band_{};
  std::array<shape_set, widths + 1> borrowing_{};
  std::array<std::uint8_t, reserving + 1> least_bands_{};
  shape_set unfunded_;
  shape_set fragile_;
  shape_set renumbered_;
  /// The numbers that say nothing of CPUs and memory.
  shape_set unnamed_;
  std::size_t in_use_ = 0;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE shape_table::shape_table(bool exact_terms) : exact_terms_{exact_terms} {
  std::fill_n(least_gpu_hours_.begin(), unlisted, HUGE_VALF);
  entries_.reserve(most_listed);
  hashes_.reserve(most_listed);
  for (const std::size_t bit : {unlisted, reserving}) {
    place(bit, 0, std::nullopt);
    unnamed_.set(bit);
  }
  for (std::size_t width = 0; width < widths; ++width) {
    for (std::size_t from = 0; from <= width; ++from) borrowing_[from].set(first_borrowing + width);
    for (std::size_t band = 0; band < span_bands; ++band) {
      place(most_listed + band * widths + width, 1 << width, band);
      unnamed_.set(most_listed + band * widths + width);
    }
  }
}

ALLOT_COMMON std::size_t shape_table::acquire(const shape& wanted) {
  const std::size_t bit = number_for(wanted);
  const duration length = std::min(wanted.min_runtime, wanted.span - wanted.kind.grace);
  // A little less, so that rounding cannot make it more.
  const auto asked = static_cast<float>(wanted.kind.size.gpus * to_hours(length) * 0.999);
  least_gpu_hours_[bit] = std::min(least_gpu_hours_[bit], asked);
  return bit;
}

ALLOT_COMMON shape_set shape_table::dearer_than(double gpu_hours, shape_set among) const {
  const float most = std::max(static_cast<float>(gpu_hours), 0.0F);
  among.each([&](std::size_t bit) { among.set(bit, least_gpu_hours_[bit] > most); });
  return among;
}

ALLOT_COMMON std::size_t shape_table::number_for(const shape& wanted) {
  const job_kind& kind = wanted.kind;
  if (wanted.needs == need::funding) return first_borrowing + width_of(kind.size.gpus);
  const std::size_t band = band_of(wanted.span);
  shape key{{exact_terms_ ? wanted.span : least_span(band),
             exact_terms_ ? wanted.min_runtime : duration{}, wanted.per_gpu},
            kind};
  std::size_t bit = number_of(key, band, roomy);
  if (bit == unlisted) {
    key.per_gpu = {};
    if (!exact_terms_) key.span = least_span(std::min(band, long_band));
    bit = number_of(key, exact_terms_ ? band : std::min(band, long_band), most_listed);
  }
  if (bit == unlisted)
    return kind.is_protected ? most_listed + band * widths + width_of(kind.size.piece()) : unlisted;
  entry& own = entries_[bit];
  if (own.lanes++ == 0) {
    own.least = own.most = wanted;
    least_gpu_hours_[bit] = HUGE_VALF;
    ++in_use_;
  }
  const auto stretch = [&](job_terms& bound, auto pick) {
    bound = {pick(bound.span, wanted.span),
             pick(bound.min_runtime, wanted.min_runtime),
             {pick(bound.per_gpu.cpus, wanted.per_gpu.cpus),
              pick(bound.per_gpu.memory, wanted.per_gpu.memory)}};
  };
  stretch(own.least, std::ranges::min);
  stretch(own.most, std::ranges::max);
  return bit;
}

ALLOT_COMMON std::size_t shape_table::number_of(const shape& key, std::size_t band,
                                                std::size_t most) {
  const bool has_room = in_use_ < most;
  const std::uint32_t hash = hash_of(key);
  for (auto* at = hashes_.begin(); (at = std::find(at, hashes_.end(), hash)) != hashes_.end();
       ++at) {
    const auto bit = static_cast<std::size_t>(at - hashes_.begin());
    if (entries_[bit].key == key) return has_room || entries_[bit].lanes > 0 ? bit : unlisted;
  }
  if (!has_room) return unlisted;
  std::size_t bit = entries_.size();
  while (bit == most_listed) {
    last_reused_ = (last_reused_ + 1) % most_listed;
    if (entries_[last_reused_].lanes == 0) bit = last_reused_;
  }
  list(bit, key, band);
  hashes_[bit] = hash;
  return bit;
}

ALLOT_COMMON void shape_table::list(std::size_t bit, const shape& key, std::size_t band) {
  entries_.resize(std::max(entries_.size(), bit + 1));
  hashes_.resize(entries_.size());
  shape_set{entries_[bit].same_size}.each([&](std::size_t other) {
    entries_[other].alike.reset(bit);
    entries_[other].same_size.reset(bit);
  });
  entry& own = entries_[bit] = {key};
  for (std::size_t at = 0; at < entries_.size(); ++at) {
    entry& other = entries_[at];
    if (other.key.kind.size != key.kind.size) continue;
    other.same_size.set(bit);
    own.same_size.set(at);
    if (other.key.kind != key.kind || !are_comparable(other.key, key)) continue;
    other.alike.set(bit);
    own.alike.set(at);
  }
  bool is_known = false;
  for (std::size_t at = demands_.size(); at-- > 0;) {
    demand& next = demands_[at];
    is_known |= next.per_gpu == key.per_gpu;
    if (!next.shapes.set(bit, next.per_gpu == key.per_gpu).any()) demands_.erase(&next);
  }
  if (!is_known) demands_.push_back({key.per_gpu, shape_set{}.set(bit)});
  renumbered_.set(bit);
  fragile_.set(bit, key.kind.is_funded && !key.kind.resumable);
  unfunded_.set(bit, !key.kind.is_funded);
  place(bit, key.kind.size.piece(), key.kind.is_protected ? std::optional{band} : std::nullopt);
}

ALLOT_COMMON void shape_table::place(std::size_t bit, int width, std::optional<std::size_t> band) {
  least_bands_[bit] = static_cast<std::uint8_t>(band.value_or(0));
  for (std::size_t at = 0; at < slots; ++at) up_to_[at].set(bit, at >= slot(width));
  for (std::size_t at = 0; at < span_bands; ++at) from_band_[at].set(bit, at <= band);
}

ALLOT_COMMON shape_set shape_table::hopeless(std::size_t bit, const failure& failed) const {
  shape_set found;
  if (bit >= most_listed) return found;
  entries_[bit].alike.each([&](std::size_t at) {
    found.set(at, failed.covers(entries_[at].least) && failed.covers(entries_[at].most));
  });
  return found;
}
#endif

}  // namespace allot::detail
