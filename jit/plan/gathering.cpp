#include "jit/plan/gathering.hpp"

#include "core/reductions.hpp"
#include "jit/tuning.hpp"

namespace eltjit::jit {

std::optional<Gathering> Gathering::of(const Whole& whole, const Memory& target,
                                       std::span<const std::int32_t> shares, AxisSet taps) {
  Gathering made(whole, target, shares, taps);
  if (!std::ranges::all_of(shares, [&](std::int32_t share) { return made.take_axes(share); }))
    return std::nullopt;
  for_each_member(taps, [&](int axis) { made.dims_[axis] = 1; });
  for (std::size_t own = 0; own < made.axes_.size(); ++own) {
    const auto [windows, stride] = made.axes_[own];
    if (stride < 1 || stride > Tuning::max_taps / made.stores_) return std::nullopt;
    made.stores_ *= stride;
    if (windows < 0) continue;
    if (contains(made.windows_, windows)) return std::nullopt;
    made.windows_ |= only(windows);
    const std::int64_t extent = target.given->dims[own];
    made.dims_[windows] = core::is_dynamic(extent)
                              ? core::DerivedExtent{core::slot_of(extent), stride - 1, stride}.code()
                              : ceil_div(extent, stride);
  }
  return made;
}

bool Gathering::take_axes(std::int32_t share) {
  std::vector<Axis> axes;
  for (const std::int32_t index : core::indices_of(whole_->problem.nodes, whole_->node(share).list())) {
    const std::optional<Affine>& form = whole_->forms[index];
    if (!form || !form->offset.is_constant()) return false;
    const AxisSet windows = form->axes() & ~taps_;
    const Size extent = target_->dims[axes.size()];
    if (windows == 0 ? !extent.is_constant() : !std::has_single_bit(windows)) return false;
    const int along = std::countr_zero(windows);
    axes.push_back(windows == 0 ? Axis{-1, extent.constant()} : Axis{along, form->steps[along]});
  }
  if (share == shares_[0]) axes_ = axes;
  return axes == axes_;
}

double Gathering::overlap() const {
  double places = 0;
  for (const std::int32_t share : shares_)
    places += static_cast<double>(whole_->space.points(whole_->node(share).axes & taps_).constant());
  return places / static_cast<double>(stores_);
}

// What one share gives the elements with these remainders.
std::optional<Value> Gathering::gather(PartBuilder& part, Translator& translator, std::int32_t id,
                                       const core::Extents& remainders) const {
  const core::Node& share = whole_->node(id);
  const std::vector<std::int32_t> indices = core::indices_of(whole_->problem.nodes, share.list());
  const AxisSet axes = share.axes;
  std::optional<Value> sum;
  for_each_tap(whole_->space, axes & taps_, translator.unmoved(), [&](Point point) {
    Address exists{};
    for (std::size_t own = 0; own < axes_.size(); ++own) {
      const auto [windows, stride] = axes_[own];
      const Affine& form = *whole_->forms[indices[own]];
      std::int64_t gap = remainders[own] - form.offset.constant();
      for_each_member(form.axes() & taps_,
                      [&](int tap) { gap -= form.steps[tap] * point[tap].offset.constant(); });
      if (windows < 0 ? gap != 0 : gap % stride != 0) return;
      if (windows < 0) continue;
      point[windows].offset = gap / stride;
      part.bound(exists, point[windows], whole_->space.dims[windows]);
    }
    if (exists.is_never_inside) return;
    const Value term = translator.value(share.operands[0], point);
    sum = part.choose(exists, sum ? plus_term(part.nodes(), *sum, term) : term,
                      sum.value_or(part.number(0, share.type)));
  });
  const AxisSet summed = axes & ~taps_ & ~windows_;
  return sum && summed != 0 ? core::reduce(core::Reduction::sum, *sum, summed) : sum;
}

void Gathering::build(PartBuilder& part, const Temporaries& stored) const {
  Translator translator(*whole_, part, taps_, stored, true);
  const Point unmoved = translator.unmoved();
  for (std::int64_t store = 0; store < stores_; ++store) {
    core::Extents remainders{};
    Coordinates coordinates;
    for (Coordinate& coordinate : coordinates) coordinate.form = Affine();
    std::int64_t rest = store;
    for (std::size_t own = axes_.size(); own-- > 0; rest /= axes_[own].stride) {
      coordinates[own].form->offset = remainders[own] = rest % axes_[own].stride;
      if (axes_[own].windows >= 0) coordinates[own].form->add(unmoved[axes_[own].windows], axes_[own].stride);
    }
    std::optional<Value> sum;
    for (const std::int32_t share : shares_) {
      if (const std::optional<Value> more = gather(part, translator, share, remainders))
        sum = sum ? *sum + *more : *more;
    }
    part.store(part.address(*target_, coordinates, windows_ & part.space().axes),
               sum.value_or(part.number(0, whole_->node(shares_[0]).type)), Indexed::Kind::store);
  }
}

}  // namespace eltjit::jit
