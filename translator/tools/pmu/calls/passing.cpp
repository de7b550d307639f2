#include "translator/tools/pmu/calls/passing.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <cerrno>

#include "translator/support/memory.hpp"
#include "translator/tools/pmu/calls/calls.hpp"
#include "translator/tools/pmu/descriptors.hpp"

namespace perftally::translator::pmu {
namespace {

/// The kernel's SCM_MAX_FD.
constexpr std::size_t most_passed = 253;

/// A message with no data and one descriptor.
class DescriptorMessage {
 public:
  explicit DescriptorMessage(int descriptor) : descriptor_{descriptor} {}
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;
  ~DescriptorMessage() = default;

  msghdr* message() { return &message_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  // These four are laid out as a cmsghdr and its data.
  std::size_t length_ = CMSG_LEN(sizeof(int));
  [[maybe_unused]] int level_ = SOL_SOCKET;
  [[maybe_unused]] int type_ = SCM_RIGHTS;
  int descriptor_;
  msghdr message_{.msg_control = &length_, .msg_controllen = CMSG_SPACE(sizeof(int))};
};

/// Returns the envelope, or an errno negated.
long put_in_envelope(int event) {
  int ends[2] = {};
  long result = sys(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
  if (failed(result)) return result;
  const File sender{ends[0]};
  File envelope{ends[1]};
  DescriptorMessage letter{event};
  result = sys(SYS_sendmsg, sender.get(), letter.message(), 0);
  if (!failed(result)) result = sys(SYS_fchmod, envelope.get(), envelope_permissions);
  return failed(result) ? result : envelope.release();
}

/// Calls `visit` with a reference to each descriptor that the message passes.
template <class Visitor>
void for_each_passed(const msghdr& message, Visitor visit) {
  Address at = address_of(message.msg_control);
  const Address end = at + message.msg_controllen;
  if (end <= at || !readable(at, end - at)) return;
  while (at + sizeof(cmsghdr) <= end) {
    const cmsghdr header = *pointer<cmsghdr>(at);
    if (header.cmsg_len < sizeof header || header.cmsg_len > end - at) return;
    const bool has_descriptors = header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_RIGHTS;
    for (Word offset = sizeof header; has_descriptors && offset + sizeof(int) <= header.cmsg_len;
         offset += sizeof(int))
      visit(*pointer<int>(at + offset));
    at += CMSG_ALIGN(header.cmsg_len);
  }
}

/// Sends a copy of the program's msghdr, which has envelopes in place of emulated events.
long send_in_envelopes(Thread& thread, int socket, Address original, int flags) {
  if (!readable(original, sizeof(msghdr))) return -EFAULT;
  msghdr message = *pointer<msghdr>(original);
  alignas(cmsghdr) char control[2048];
  if (message.msg_controllen > sizeof control) return -ENOBUFS;
  if (message.msg_controllen != 0) {
    if (!readable(address_of(message.msg_control), message.msg_controllen)) return -EFAULT;
    message.msg_control = __builtin_memcpy(control, message.msg_control, message.msg_controllen);
  }
  File envelopes[most_passed];
  std::size_t used = 0;
  long error = 0;
  for_each_passed(message, [&](int& descriptor) {
    // The kernel refuses a message with more than `most_passed` descriptors.
    if (used == most_passed || !is_misread_natively(LockedTable{thread}, descriptor)) return;
    const long envelope = put_in_envelope(descriptor);
    if (failed(envelope)) error = envelope;
    envelopes[used++].reset(envelope);
    descriptor = static_cast<int>(envelope);
  });
  // If this blocks, a signal's handler may have to wait until the message has gone.
  return error != 0 ? error : sys(SYS_sendmsg, socket, &message, flags);
}

long send_each_in_envelopes(Thread& thread, const SystemCall& call, Word count) {
  long sent = 0;
  for (; static_cast<Word>(sent) < count; ++sent) {
    const Address entry = call.arguments[1] + static_cast<Word>(sent) * sizeof(mmsghdr);
    long bytes = send_in_envelopes(thread, call.integer(0), entry, call.integer(3));
    if (!failed(bytes) && !writable(entry + offsetof(mmsghdr, msg_len), sizeof(Word)))
      bytes = -EFAULT;
    if (failed(bytes)) return sent != 0 ? sent : bytes;
    pointer<mmsghdr>(entry)->msg_len = static_cast<unsigned>(bytes);
  }
  return sent;
}

}  // namespace

bool passes_emulated_event(const LockedTable& locked, Address message) {
  if (!readable(message, sizeof(msghdr))) return false;
  bool found = false;
  for_each_passed(*pointer<msghdr>(message), [&](int descriptor) {
    // Pin the event, since we cannot tell when the receiver closes it.
    OpenEvent* event = event_with(locked, event_id_of(descriptor));
    if (event == nullptr) return;
    event->pinned = event->shared = true;
    ++table->changes;
    found = found || needs_correction(*event);
  });
  return found;
}

CallResult on_send(Thread& thread, const SystemCall& call) {
  const bool is_single = call.number == SYS_sendmsg;
  const Word asked = is_single ? 1 : static_cast<unsigned>(call.arguments[2]);
  const Word count = std::min<Word>(asked, UIO_MAXIOV);
  bool found = false;
  {
    const LockedTable locked{thread};
    for (Word index = 0; index < count; ++index)
      found |= passes_emulated_event(locked, call.arguments[1] + index * sizeof(mmsghdr));
  }
  if (!found) return {};
  apply_table_changes(thread);  // The events are shared now, which changes their pages.
  return is_single ? send_in_envelopes(thread, call.integer(0), call.arguments[1], call.integer(2))
                   : send_each_in_envelopes(thread, call, count);
}

void open_envelope(int descriptor) {
  // Only peek, so that the message stays for duplicates of the envelope.
  DescriptorMessage letter{-1};
  sys(SYS_recvmsg, descriptor, letter.message(), MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  const File event{letter.descriptor()};
  const Word id = event_id_of(event.get());
  const bool closes_at_exec = sys(SYS_fcntl, descriptor, F_GETFD) == FD_CLOEXEC;
  if (find_event(id) != nullptr)
    sys(SYS_dup3, event.get(), descriptor, closes_at_exec ? O_CLOEXEC : 0);
}

}  // namespace perftally::translator::pmu
