#include "server/layers.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <system_error>

#include "base/text.hpp"

namespace weir::server {
namespace {

// Holds bytes back until there are enough to choose the protocol that gets them.
class Detector final : public Protocol {
 public:
  using Choose = std::function<std::unique_ptr<Protocol>(std::string_view)>;

  explicit Detector(Choose choose) : choose_{std::move(choose)} {}

  void receive(std::string_view bytes) override {
    constexpr std::size_t enough = 4;
    if (chosen_) return chosen_->receive(bytes);
    if (refused_) return;
    start_ += bytes;
    if (start_.size() < enough) return;
    chosen_ = choose_(start_);
    refused_ = !chosen_;
    if (chosen_) chosen_->receive(std::exchange(start_, {}));
  }
  std::string_view pull() override { return chosen_ ? chosen_->pull() : ""; }
  bool finished() const override { return chosen_ ? chosen_->finished() : refused_; }

 private:
  Choose choose_;
  std::string start_;
  std::unique_ptr<Protocol> chosen_;
  bool refused_ = false;
};

// OpenSSL works on memory here, so that many of its records go out in one write.
class Tls final : public Protocol {
 public:
  Tls(SSL_CTX* context, std::unique_ptr<Protocol> inner)
      : inner_{std::move(inner)}, ssl_{SSL_new(context), SSL_free} {
    if (!ssl_) throw std::bad_alloc{};
    SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_accept_state(ssl_.get());
  }

  void receive(std::string_view bytes) override {
    while (!bytes.empty() && !broken_) {
      const std::string_view part = take_batch(bytes);
      BIO_write(SSL_get_rbio(ssl_.get()), part.data(), static_cast<int>(part.size()));
      decrypt();
    }
  }

  std::string_view pull() override {
    BIO* const encrypted = SSL_get_wbio(ssl_.get());
    if (!broken_) {
      if (plain_.empty()) plain_ = inner_->pull();
      const std::string_view part = take_batch(plain_);
      if (!part.empty()) broken_ = SSL_write(ssl_.get(), part.data(), static_cast<int>(part.size())) <= 0;
    }
    out_.resize_and_overwrite(BIO_ctrl_pending(encrypted), [&](char* bytes, std::size_t size) {
      return std::max(BIO_read(encrypted, bytes, static_cast<int>(size)), 0);
    });
    return out_;
  }

  bool finished() const override { return broken_ || inner_->finished(); }

 private:
  static std::string_view take_batch(std::string_view& bytes) {
    const std::string_view part = bytes.substr(0, 64 << 10);
    bytes.remove_prefix(part.size());
    return part;
  }

  void decrypt() {
    char plain[16 << 10];
    int size = 0;
    ERR_clear_error();
    while ((size = SSL_read(ssl_.get(), plain, sizeof plain)) > 0)
      inner_->receive({plain, static_cast<std::size_t>(size)});
    broken_ = SSL_get_error(ssl_.get(), size) != SSL_ERROR_WANT_READ;
  }

  std::unique_ptr<Protocol> inner_;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
  std::string_view plain_;
  std::string out_;
  bool broken_ = false;
};

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offered, unsigned offered_size, void*) {
  static constexpr unsigned char ours[] = "\x02h2\x08http/1.1";
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, ours,
                                            sizeof ours - 1, offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

void check_loaded(int result, std::string_view what, const std::string& file) {
  if (result == 1) return;
  const unsigned long code = ERR_get_error();
  const char* reason = ERR_reason_error_string(code);
  const std::string cause = ERR_SYSTEM_ERROR(code) ? std::generic_category().message(ERR_GET_REASON(code))
                                                   : std::string{reason != nullptr ? reason : "unreadable"};
  ERR_clear_error();
  throw Error{ErrorCode::configuration,
              cat("cannot use it as the server's PEM ", what, ": ", cause),
              {.resource = file}};
}

std::shared_ptr<SSL_CTX> load_tls(const std::string& certificate, const std::string& key) {
  if (certificate.empty() && key.empty()) return nullptr;
  if (certificate.empty() || key.empty())
    throw Error{ErrorCode::configuration, "TLS needs both a certificate and its key"};
  std::shared_ptr<SSL_CTX> context{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  if (!context) throw std::bad_alloc{};
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });  // Never prompt.
  check_loaded(SSL_CTX_use_certificate_chain_file(context.get(), certificate.c_str()), "certificate",
               certificate);
  check_loaded(SSL_CTX_use_PrivateKey_file(context.get(), key.c_str(), SSL_FILETYPE_PEM), "key", key);
  check_loaded(SSL_CTX_check_private_key(context.get()), "key", key);
  SSL_CTX_set_alpn_select_cb(context.get(), choose_protocol, nullptr);
  return context;
}

}  // namespace

Layers::Layers(Handler& handler, const LocalKinesisOptions& options)
    : handler_{handler},
      max_streams_{options.max_http2_streams},
      tls_{load_tls(options.tls_certificate_file, options.tls_key_file)} {}

std::unique_ptr<Protocol> Layers::open(std::function<void()> wake) const {
  const auto choose_http = [this, wake = std::move(wake)](std::string_view start) {
    return start.starts_with("PRI ") ? make_http2(handler_, wake, max_streams_) : make_http1(handler_, wake);
  };
  return std::make_unique<Detector>([this, choose_http](std::string_view start) -> std::unique_ptr<Protocol> {
    constexpr char tls_handshake = 0x16;
    if (start[0] != tls_handshake) return choose_http(start);
    return tls_ ? std::make_unique<Tls>(tls_.get(), std::make_unique<Detector>(choose_http)) : nullptr;
  });
}

}  // namespace weir::server
