// A signal that interrupts this code restarts the request, so a snapshot is never torn.

#include "translator/x86_64/instrumentation/snapshots.hpp"

#include "translator/abi/request.hpp"
#include "translator/x86_64/increments.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint8_t jmp = 0xe9;
constexpr Word prepared = offsetof(Thread, prepared_read);

/// Stores rcx at `offset` in the Snapshot.
void write_answer(FragmentWriter& code, Word offset) {
  code.bytes(0x48, 0x89, 0x4f, offset);  // mov [rdi + offset], rcx
  code.mark();
}

/// Leaves 0 in rcx if the thread has prepared this request, and has not spun since.
void write_test(FragmentWriter& code) {
  code.bytes(0x48, 0x8b, 0x0f);  // mov rcx, [rdi]
  code.load(r11, prepared + offsetof(PreparedRead, inverted_header));
  code.bytes(0x4a, 0x8d, 0x4c, 0x19, 1);  // lea rcx, [rcx + r11 + 1]
  code.load(r11, offsetof(Thread, has_spun), /*wide=*/false);
  code.add(rcx, r11);
}

void write_count(FragmentWriter& code, Event event) {
  code.load(rcx, prepared + offsetof(PreparedRead, corrections) + sizeof(Word) * event);
  for (unsigned part = 0; part < RunningTotals::parts; ++part) {
    code.load(r11, running_total_of(event, part));
    code.add(rcx, r11);
  }
  write_answer(code, offsetof(Snapshot, counts) + sizeof(Word) * event);
}

}  // namespace

void write_request(FragmentWriter& code, const Instruction& request) {
  if (process.running_events == 0 || process.fills_logs || !process.launched())
    return code.exit(Exit::request, request.next(), jmp);
  code.spill(rcx, r11);
  write_test(code);
  const Address is_prepared = code.skip(0xe3);  // jrcxz
  code.unspill(rcx, r11);
  code.exit(Exit::request, request.next(), jmp);
  code.mark();

  code.land(is_prepared);
  code.assume_spilled(rcx, r11);
  for (std::uint8_t event = 0; event < exact_count; ++event) {
    if ((process.running_events >> event & 1) != 0) write_count(code, Event{event});
  }
  code.load(rcx, prepared + offsetof(PreparedRead, work_elsewhere));
  write_answer(code, offsetof(Snapshot, work_elsewhere));
  code.bytes(0xc7, 0x07);  // mov dword [rdi], served
  code.dword(Snapshot::served);
  code.arrive(request.next());
  code.unspill(rcx, r11);
  code.exit(Exit::branch, request.next(), jmp);
}

}  // namespace perftally::translator
