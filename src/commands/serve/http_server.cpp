#include "commands/serve/http_server.hpp"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <sys/resource.h>

#include <algorithm>
#include <memory>
#include <string_view>

#include "commands/serve/connections.hpp"

namespace perftally::tool {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

constexpr ev_ssize_t most_request_bytes = 16 << 10;
constexpr int forbidden = 403;
constexpr int method_not_allowed = 405;

struct Server {
  const HttpSite& site;
  event_base* base;
  Connections connections;
};

timeval to_timeval(std::chrono::milliseconds time) {
  return {.tv_sec = time.count() / 1000, .tv_usec = time.count() % 1000 * 1000};
}

/// Leaves most of the process's descriptors for the counters.
std::size_t most_connections(const HttpLimits& limits) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<std::size_t>(limits.connections, descriptors.rlim_cur / 4);
}

void reply(Server& server, evhttp_request* request, int status, const char* content_type,
           std::string text) {
  evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", content_type);
  // libevent would send a body even for HEAD.
  if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD) text.clear();
  evhttp_connection* connection = evhttp_request_get_connection(request);
  server.connections.make_room(connection, text.size());
  if (!text.empty()) {
    auto* body = new std::string{std::move(text)};  // It may be megabytes, so it is not copied.
    const auto release = [](const void*, std::size_t, void* sent) {
      delete static_cast<std::string*>(sent);
    };
    if (evbuffer_add_reference(evhttp_request_get_output_buffer(request), body->data(),
                               body->size(), release, body) != 0) {
      delete body;
      status = HTTP_SERVUNAVAIL;
    }
  }
  evhttp_send_reply(request, status, nullptr, nullptr);
  // Stop reading until the reply is sent, or libevent drops clients that half-close, like nc.
  bufferevent_disable(evhttp_connection_get_bufferevent(connection), EV_READ);
}

void answer(evhttp_request* request, void* context) {
  Server& server = *static_cast<Server*>(context);
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  bufferevent* buffers = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
  if (const auto admitted = server.site.admit(bufferevent_getfd(buffers)); !admitted) {
    evhttp_add_header(headers, "Connection", "close");
    return reply(server, request, forbidden, "text/plain", admitted.error().message() + '\n');
  }
  const evhttp_cmd_type method = evhttp_request_get_command(request);
  if (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD) {
    evhttp_add_header(headers, "Allow", "GET, HEAD");
    evhttp_add_header(headers, "Connection", "close");  // Its body may have been left unread.
    return reply(server, request, method_not_allowed, "text/plain", "Only GET and HEAD work.\n");
  }
  const char* path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
  for (const HttpResource& page : server.site.pages) {
    if (path == nullptr || std::string_view{path} != page.path) continue;
    return reply(server, request, HTTP_OK, page.content_type,
                 method == EVHTTP_REQ_GET ? page.body() : "");
  }
  reply(server, request, HTTP_NOTFOUND, "text/plain", "There is no such page.\n");
}

/// Called when accept fails. With no free descriptor, retrying at once would spin the loop.
void pause_accepting(evconnlistener* listener, void*) {
  const timeval pause = to_timeval(std::chrono::milliseconds{100});
  const auto resume = [](int, short, void* paused) {
    evconnlistener_enable(static_cast<evconnlistener*>(paused));
  };
  if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener,
                      &pause) == 0) {
    evconnlistener_disable(listener);
  }
}

bool configure(evhttp* http, Server& server, const os::Descriptor& socket) {
  const timeval silence = to_timeval(server.site.limits.silence);
  evhttp_set_timeout_tv(http, &silence);
  evhttp_set_max_headers_size(http, most_request_bytes);
  evhttp_set_max_body_size(http, most_request_bytes);
  evhttp_set_allowed_methods(http, 0xffff);  // libevent's own refusal is a 501.
  evhttp_set_gencb(http, answer, &server);
  server.connections.watch(http);

  evconnlistener* listener =
      evconnlistener_new(server.base, nullptr, nullptr, LEV_OPT_CLOSE_ON_EXEC, 0, socket.get());
  if (listener == nullptr) return false;
  evconnlistener_set_error_cb(listener, pause_accepting);
  return evhttp_bind_listener(http, listener) != nullptr;
}

void tick(int, short, void* server) { static_cast<Server*>(server)->site.on_tick(); }

void check_alarm(int, short, void* context) {
  const Server& server = *static_cast<Server*>(context);
  if (server.site.should_stop()) event_base_loopbreak(server.base);
}

}  // namespace

Result<void> serve_http(const os::Descriptor& socket, const HttpSite& site) {
  const Error no_resources{Errc::resources, "cannot start the HTTP server", "raise `ulimit -n`"};
  const Owned<event_base> base{event_base_new(), event_base_free};
  if (!base) return no_resources;
  Server server{
      site, base.get(), {base.get(), most_connections(site.limits), site.limits.unsent_bytes}};
  const Owned<evhttp> http{evhttp_new(base.get()), evhttp_free};
  const Owned<event> timer{event_new(base.get(), -1, EV_PERSIST, tick, &server), event_free};
  const Owned<event> alarm{
      event_new(base.get(), site.alarm, EV_READ | EV_PERSIST, check_alarm, &server), event_free};

  const timeval period = to_timeval(site.tick);
  if (!http || !timer || !alarm || !configure(http.get(), server, socket) ||
      event_add(timer.get(), &period) != 0 || event_add(alarm.get(), nullptr) != 0) {
    return no_resources;
  }
  if (event_base_dispatch(base.get()) < 0) return Error{Errc::io, "the HTTP server's loop failed"};
  return {};
}

}  // namespace perftally::tool
