// Limits an HTTP server's connections and unsent bytes; libevent 2.1 has no setting for either.
#pragma once

#include <cstddef>
#include <list>
#include <memory>

struct bufferevent;
struct event;
struct event_base;
struct evhttp;
struct evhttp_connection;

namespace perftally::tool {

/// At a limit, drops the client that has gone longest without a request. Refusing the newest would
/// let stalled clients lock the others out. This object must outlive the `evhttp` that it watches.
class Connections {
 public:
  Connections(event_base* base, std::size_t most_connections, std::size_t most_unsent_bytes);
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections();

  void watch(evhttp* http);
  /// Drops stalled clients if need be. Call this before sending an answer of `size` bytes.
  void make_room(evhttp_connection* connection, std::size_t size);

 private:
  struct Client {
    evhttp_connection* connection = nullptr;
    std::size_t answer_size = 0;  ///< The last answer stays in memory until all of it is sent.
  };

  bufferevent* accept();
  void adopt_newcomer();

  event_base* base_;
  std::size_t most_connections_;
  std::size_t most_unsent_bytes_;
  std::list<Client> clients_;  ///< Ordered by last request, oldest first.
  /// libevent asks for a new connection's buffers before it creates the connection. The buffers
  /// wait here until the `adoption_` event adds the connection to `clients_`.
  bufferevent* newcomer_ = nullptr;
  std::unique_ptr<event, void (*)(event*)> adoption_;
};

}  // namespace perftally::tool
