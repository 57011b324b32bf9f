#pragma once

#include <allot/engine/detail/queue/turns.hpp>

namespace allot::detail {

/// Which jobs could start in one pass of the walk. It errs on the side of hope.
template <class Engine>
class prospects {
 public:
  explicit prospects(Engine& engine)
      : engine_{engine},
        view_{engine},
        widest_{widest()},
        fitting_{engine.queue.shapes().up_to(widest_) | engine.queue.shapes().borrowing()} {
    if (leaves_unfunded) fitting_ -= engine.queue.shapes().unfunded();
  }

  /// Lenders place unfunded jobs afterwards.
  static constexpr bool leaves_unfunded = Engine::template has<role::lender>;

  /// The shapes that are not too wide.
  [[nodiscard]] const shape_set& fitting() const { return fitting_; }

  /// Whether a search is worth making. It also clears `own.retry` where no retry could help.
  bool may_fit(queue_scan& scan, const queue_scan::turn& own) {
    const auto& [line, job, first, retry] = own;
    const bool is_reserved = line.shape.needs == need::reserved_start;
    if (bounded && retry && is_reserved) retry = is_worth_retrying(job);
    // Most turns end here, so this reads the lane and leaves the job's record out of the cache.
    if (!fitting_[line.bit] || line.shape.kind.size.piece() > widest_) return false;
    const auto may_do_better = [&] {
      if (!own.retry || has_own_victims(own.job)) return own.retry;
      // Runs that make way for a job can move to the free GPUs of its reservation.
      const bool has_room = is_reserved && has_free_reserved(own.job);
      const bool has_gpus = is_reserved && could_use_reserved(own.job);
      own.retry = has_room || has_gpus;
      return has_gpus || (has_room && scan.has_given_up(own.line));
    };
    if (scan.is_ruled_out(line) && !may_do_better()) return false;
    if (bounded && line.shape.kind.is_protected && !may_backfill(scan, line, job)) return false;
    return !has_failed(engine_, scan, line) || may_do_better();
  }

  /// Whether a job has nothing that other accounts' jobs of its shape lack, nor they that it does.
  [[nodiscard]] bool is_typical(const job_record& job) const {
    // Another job could use the CPUs of this one's reservation for a while, which it cannot.
    return !job.has_claim() || !(has_own_gpus(job) || job.per_gpu.any());
  }

 private:
  /// Whether no remedy can use GPUs that are protected or claimed.
  static constexpr bool bounded = Engine::template only_shapes<role::remedy>;

  /// No wider block can be had in this pass.
  [[nodiscard]] int widest() const {
    if (!bounded) return max_cluster_gpus;
    const int most = engine_.widest(engine_.nodes().reclaimable());
    return Engine::template has<role::remedy> ? most : std::min(most, view_.free_gpus());
  }

  [[nodiscard]] int reserved_of_use(const job_record& job) const {
    return detail::reserved_of_use(engine_, job, engine_.least_part(job.size));
  }

  [[nodiscard]] bool has_free_reserved(const job_record& job) const {
    return std::ranges::any_of(view_[job.claim].to_clear(), [this](const slice& part) {
      return (part.gpus & view_.free_on(part.node)) != 0;
    });
  }

  /// Whether GPUs of its reservation could be in a block for the job now.
  [[nodiscard]] bool could_use_reserved(const job_record& job) const {
    if (reserved_of_use(job) == 0) return false;
    if (engine_.least_part(job.size) < job.size.gpus) return true;
    sparse_pool& own = engine_.work.fitted;
    own.clear(view_.cluster());
    for (const slice& part : view_[job.claim].to_clear())
      own.set(part.node, engine_.nodes()[part.node].reclaimable());
    return engine_.place(own.gpus(), job.size, engine_.work.found);
  }

  [[nodiscard]] bool has_own_gpus(const job_record& job) const {
    return has_free_reserved(job) || reserved_of_use(job) > 0;
  }

  /// Whether a job with a reservation could do better than the others of its shape. One that is
  /// sure to have too few GPUs is parked.
  bool is_worth_retrying(const job_record& job) {
    return (has_own_gpus(job) || has_own_victims(job)) &&
           !park(engine_, job, reserved_of_use(job), engine_.least_part(job.size));
  }

  /// Whether claims leave the job a block.
  bool may_backfill(queue_scan& scan, const lane& line, const job_record& job) {
    const std::size_t least = engine_.queue.shapes().least_band(line.bit);
    const std::size_t band = band_of(line.shape.span);
    if (has_block(scan, line, least) && (band == least || has_block(scan, line, band))) return true;
    return line.shape.needs == need::reserved_start && reserved_of_use(job) > 0 &&
           with_reservation(engine_, job, band, [&](const gpu_pool& gpus) {
             return engine_.place(gpus, job.size, engine_.work.found);
           });
  }

  /// If the band's pool has none for the lane, that rules out every shape that is as long, and of
  /// the same size or too wide.
  bool has_block(queue_scan& scan, const lane& line, std::size_t band) {
    const shape_table& shapes = engine_.queue.shapes();
    watched_pool& pool = backfill_for(engine_, band);
    if (detail::has_block(engine_, pool, line)) return true;
    engine_.work.bands_with_unfit |= std::uint64_t{1} << band;
    scan.rule_out(shapes.from_band(band) &
                  (pool.unfit() | (shape_set::all() - shapes.up_to(engine_.widest(pool.gpus())))));
    return false;
  }

  /// Whether the job may preempt a run of its own account, which an earlier job may not have.
  [[nodiscard]] bool has_own_victims(const job_record& job) {
    return engine_.may_displace_own(job) &&
           std::ranges::any_of(engine_.held.exposed().of(job.account),
                               [&](const exposed_run& next) {
                                 return view_.displaces(job, view_[next.run]) != cause::none;
                               });
  }

  Engine& engine_;
  allot::view<Engine> view_;
  int widest_;
  shape_set fitting_;
};

}  // namespace allot::detail
