#include "commands/serve/connections.hpp"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

namespace perftally::tool {
namespace {

constexpr std::size_t most_unparsed_bytes = std::size_t{64} << 10;

/// libevent's limits do not cover queued requests, nor the line that gives a chunk's size.
void hang_up_on_flood(evbuffer* input, const evbuffer_cb_info*, void* buffers) {
  if (evbuffer_get_length(input) <= most_unparsed_bytes) return;
  bufferevent_trigger_event(static_cast<bufferevent*>(buffers),
                            BEV_EVENT_READING | BEV_EVENT_TIMEOUT, BEV_TRIG_DEFER_CALLBACKS);
}

bool is_sending(evhttp_connection* connection) {
  bufferevent* buffers = evhttp_connection_get_bufferevent(connection);
  return evbuffer_get_length(bufferevent_get_output(buffers)) > 0;
}

}  // namespace

Connections::Connections(event_base* base, std::size_t most_connections,
                         std::size_t most_unsent_bytes)
    : base_(base),
      most_connections_(std::max<std::size_t>(most_connections, 1)),
      most_unsent_bytes_(most_unsent_bytes),
      adoption_(
          event_new(
              base, -1, 0,
              [](int, short, void* self) { static_cast<Connections*>(self)->adopt_newcomer(); },
              this),
          event_free) {}

Connections::~Connections() {
  if (newcomer_ != nullptr) bufferevent_decref(newcomer_);
}

void Connections::watch(evhttp* http) {
  evhttp_set_bevcb(
      http, [](event_base*, void* self) { return static_cast<Connections*>(self)->accept(); },
      this);
}

bufferevent* Connections::accept() {
  adopt_newcomer();
  while (clients_.size() >= most_connections_) evhttp_connection_free(clients_.front().connection);

  // Without BEV_OPT_CLOSE_ON_FREE a dropped client's descriptor is closed at once, and not after
  // a whole burst of others has been accepted.
  newcomer_ = adoption_ ? bufferevent_socket_new(base_, -1, 0) : nullptr;
  if (newcomer_ == nullptr) return nullptr;
  bufferevent_incref(newcomer_);
  evbuffer_add_cb(bufferevent_get_input(newcomer_), hang_up_on_flood, newcomer_);
  event_active(adoption_.get(), 0, 0);
  return newcomer_;
}

void Connections::adopt_newcomer() {
  if (newcomer_ == nullptr) return;
  void* owner = nullptr;  // libevent has made the connection the argument of its callbacks.
  bufferevent_getcb(newcomer_, nullptr, nullptr, nullptr, &owner);
  if (owner != nullptr) {
    const int on = 1;  // Else the tail of an answer waits for a delayed acknowledgement.
    setsockopt(bufferevent_getfd(newcomer_), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    bufferevent_set_max_single_write(newcomer_, std::size_t{1} << 20);
    clients_.push_back({.connection = static_cast<evhttp_connection*>(owner)});
    const auto forget = [](evhttp_connection* closed, void* clients) {
      static_cast<std::list<Client>*>(clients)->remove_if(
          [&](const Client& client) { return client.connection == closed; });
    };
    evhttp_connection_set_closecb(clients_.back().connection, forget, &clients_);
  }
  bufferevent_decref(std::exchange(newcomer_, nullptr));
}

void Connections::make_room(evhttp_connection* connection, std::size_t size) {
  const auto asking = std::ranges::find(clients_, connection, &Client::connection);
  if (asking == clients_.end()) return;
  asking->answer_size = size;
  clients_.splice(clients_.end(), clients_, asking);

  std::size_t unsent = 0;
  for (auto client = clients_.begin(); client != asking; ++client) {
    if (!is_sending(client->connection)) client->answer_size = 0;
    unsent += client->answer_size;
  }
  // However large the answers are, two scrapers must fit.
  const std::size_t allowed = std::max(most_unsent_bytes_, 4 * size);
  for (auto next = clients_.begin(); next != asking && unsent > allowed;) {
    const Client client = *next++;
    unsent -= client.answer_size;
    if (client.answer_size > 0) evhttp_connection_free(client.connection);
  }
}

}  // namespace perftally::tool
