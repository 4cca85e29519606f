#include "weir/lease_store.hpp"

namespace weir {
namespace {

// The one list of which member each field stands for.
template <class Visit>
void for_each_field(Visit visit) {
  visit(LeaseField::owner, &Lease::owner);
  visit(LeaseField::checkpoint_owner, &Lease::checkpoint_owner);
  visit(LeaseField::counter, &Lease::counter);
  visit(LeaseField::owner_switches, &Lease::owner_switches);
  visit(LeaseField::checkpoint, &Lease::checkpoint);
  visit(LeaseField::checkpoint, &Lease::sub_sequence);
  visit(LeaseField::pending, &Lease::pending);
  visit(LeaseField::children, &Lease::children);
  visit(LeaseField::range, &Lease::range);
  visit(LeaseField::group, &Lease::group);
  visit(LeaseField::stream_identity, &Lease::stream_identity);
  visit(LeaseField::period, &Lease::period);
  visit(LeaseField::start_time, &Lease::start_time);
  visit(LeaseField::read_through, &Lease::read_through);
  visit(LeaseField::beside_kcl, &Lease::beside_kcl);
}

}  // namespace

LeaseWrite LeaseWrite::change(const Lease& before, Lease after) {
  LeaseFields changed;
  for_each_field([&](LeaseField field, auto member) {
    if (before.*member != after.*member) changed.add(field);
  });
  return {std::move(after), LeaseCondition::unchanged(before), changed};
}

void LeaseWrite::apply_to(Lease& row) const {
  for_each_field([&](LeaseField field, auto member) {
    if (fields.has(field)) row.*member = lease.*member;
  });
}

}  // namespace weir
