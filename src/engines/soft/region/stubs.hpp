// The functions of stubs.S.
#pragma once

#include "translator/abi/request.hpp"

extern "C" {
void perftally_soft_send(perftally::translator::ClientRequest* request);
void perftally_soft_start_stub();
void perftally_soft_stop_stub();
void perftally_soft_pausing_start_stub();
void perftally_soft_pausing_stop_stub();
void perftally_soft_snapshot_start_stub();
void perftally_soft_snapshot_stop_stub();
}

namespace perftally::soft {

/// Makes a request that needs no arguments, and returns the answer.
inline translator::ClientRequest send(translator::ClientRequest::Kind kind) {
  translator::ClientRequest request{.kind = kind};
  perftally_soft_send(&request);
  return request;
}

}  // namespace perftally::soft
