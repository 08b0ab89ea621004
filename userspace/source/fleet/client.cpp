#include "source/fleet/client.hpp"

#include "base/error.hpp"
#include "base/files.hpp"

#include <curl/curl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <utility>

namespace rocetop {
namespace {

constexpr long connect_timeout_s = 5;
constexpr long request_timeout_s = 60;
constexpr long select_timeout_s = 600;
constexpr long http_ok = 200;
constexpr std::size_t longest_answer = 1 << 20;
constexpr std::size_t longest_credentials = 4096;

// Debian's and Red Hat's. The archive's libcurl was built for neither.
constexpr std::array system_ca_files = {"/etc/ssl/certs/ca-certificates.crt",
                                        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"};

bool is_readable(const char *file) {
    return ::access(file, R_OK) == 0;
}

// No message quotes the file.
std::pair<std::string, std::string> read_credentials(const std::filesystem::path &file) {
    const std::optional<std::string> text = read_file(file, longest_credentials);
    if (!text)
        throw SystemError("cannot read " + file.string(), ENOENT);
    if ((std::filesystem::status(file).permissions() & std::filesystem::perms::others_read) !=
        std::filesystem::perms::none)
        throw Error(fmt::format("anyone can read {}; give it mode 600", file.string()));
    const std::string line = text->substr(0, text->find_first_of("\r\n"));
    const std::size_t colon = line.find(':');
    if (colon == 0 || colon == std::string::npos)
        throw Error(fmt::format("{} must have one line, USER:PASSWORD", file.string()));
    return {line.substr(0, colon), line.substr(colon + 1)};
}

// Besides the saving, the server can then tell a request that was cut short, and does not store half a row.
std::string deflated(std::string_view plain) {
    uLongf size = compressBound(plain.size());
    std::string packed(size, '\0');
    if (compress2(reinterpret_cast<Bytef *>(packed.data()), &size, reinterpret_cast<const Bytef *>(plain.data()),
                  plain.size(), Z_BEST_SPEED) != Z_OK)
        throw std::bad_alloc();
    packed.resize(size);
    return packed;
}

int gives_up(void *stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<std::stop_token *>(stop)->stop_requested() ? 1 : 0;
}

} // namespace

void append_escaped(std::string &out, std::string_view text) {
    constexpr std::string_view special = "\t\n\r\\'";
    constexpr std::string_view letters = "tnr\\'";
    for (const char character : text) {
        if (const std::size_t place = special.find(character); place != std::string_view::npos)
            out.append(1, '\\').append(1, letters[place]);
        else
            out += character;
    }
}

struct ClickHouseClient::Transfer {
    std::unique_ptr<curl_slist, void (*)(curl_slist *)> headers = {
        curl_slist_append(curl_slist_append(nullptr, "Content-Encoding: deflate"), "Expect:"), curl_slist_free_all};
    std::array<char, CURL_ERROR_SIZE> error{};
    std::string answer;
    std::unique_ptr<CURL, void (*)(CURL *)> handle = {curl_easy_init(), curl_easy_cleanup};

    std::function<void(std::string_view)> on_line;
    std::exception_ptr failure; // of on_line, which must not throw through libcurl

    long response_code() const {
        long code = 0;
        curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &code);
        return code;
    }

    static std::size_t take(char *bytes, std::size_t /*one*/, std::size_t count, void *self) {
        Transfer &transfer = *static_cast<Transfer *>(self);
        std::string &answer = transfer.answer;
        std::size_t searched = answer.size();
        answer.append(bytes, count);
        if (!transfer.on_line || transfer.response_code() != http_ok)
            return answer.size() <= longest_answer ? count : 0;
        try {
            std::size_t start = 0;
            for (std::size_t end = 0; (end = answer.find('\n', searched)) != std::string::npos;
                 searched = start = end + 1)
                transfer.on_line(std::string_view(answer).substr(start, end - start));
            answer.erase(0, start);
            return answer.size() <= 64 * longest_answer ? count : 0;
        } catch (const std::exception &) {
            transfer.failure = std::current_exception();
            return 0;
        }
    }

    template <typename Option>
    void set(CURLoption name, Option value) {
        if (const CURLcode status = curl_easy_setopt(handle.get(), name, value); status != CURLE_OK)
            throw Error(fmt::format("cannot set up libcurl: {}", curl_easy_strerror(status)));
    }
};

ClickHouseClient::ClickHouseClient(const ClickHouseSettings &settings, std::stop_token stop)
    : url_(settings.url), stop_(std::move(stop)), transfer_(std::make_unique<Transfer>()) {
    Transfer &transfer = *transfer_;
    transfer.set(CURLOPT_PROXY, ""); // not whichever the shell that started roced had
    transfer.set(CURLOPT_HTTPHEADER, transfer.headers.get());
    transfer.set(CURLOPT_USERAGENT, "rocetop/" ROCETOP_VERSION);
    transfer.set(CURLOPT_NOSIGNAL, 1L);
    transfer.set(CURLOPT_CONNECTTIMEOUT, connect_timeout_s);

    transfer.set(CURLOPT_ERRORBUFFER, transfer.error.data());
    transfer.set(CURLOPT_WRITEFUNCTION, Transfer::take);
    transfer.set(CURLOPT_WRITEDATA, &transfer);
    transfer.set(CURLOPT_NOPROGRESS, 0L);
    transfer.set(CURLOPT_XFERINFOFUNCTION, gives_up);
    transfer.set(CURLOPT_XFERINFODATA, &stop_);
    if (!settings.ca_file.empty()) {
        transfer.set(CURLOPT_CAINFO, settings.ca_file.c_str());
        transfer.set(CURLOPT_CAPATH, static_cast<const char *>(nullptr));
    } else if (const auto *found = std::ranges::find_if(system_ca_files, is_readable); found != system_ca_files.end()) {
        transfer.set(CURLOPT_CAINFO, *found);
    }
    if (!settings.credentials_file.empty()) {
        std::tie(user_, password_) = read_credentials(settings.credentials_file);
        transfer.set(CURLOPT_USERNAME, user_.c_str());
        transfer.set(CURLOPT_PASSWORD, password_.c_str());
    }
}

ClickHouseClient::~ClickHouseClient() = default;

// A Distributed table must answer only once the shard has the rows, or it could not say which it has.
std::string ClickHouseClient::run(std::string_view statement) {
    transfer_->on_line = nullptr;
    return perform(statement, "&insert_distributed_sync=1", request_timeout_s);
}

// It changes no setting, which a user who may only read could not.
void ClickHouseClient::select(std::string_view statement, const std::function<void(std::string_view)> &on_line) {
    transfer_->on_line = on_line;
    if (!perform(statement, "", select_timeout_s).empty())
        throw Error(fmt::format("what answers at {} is not ClickHouse", url_));
}

std::string ClickHouseClient::perform(std::string_view statement, std::string_view options, long timeout_s) {
    Transfer &transfer = *transfer_;
    // A failure must not come after the status line.
    transfer.set(CURLOPT_URL, fmt::format("{}?wait_end_of_query=1{}", url_, options).c_str());
    transfer.set(CURLOPT_TIMEOUT, timeout_s);
    const std::string body = deflated(statement);
    transfer.answer.clear();
    transfer.set(CURLOPT_POSTFIELDS, body.data());
    transfer.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    const CURLcode status = curl_easy_perform(transfer.handle.get());
    if (transfer.failure)
        std::rethrow_exception(std::exchange(transfer.failure, nullptr));
    if (status != CURLE_OK)
        throw Error(fmt::format("cannot reach {}: {}", url_,
                                transfer.error[0] != '\0' ? transfer.error.data() : curl_easy_strerror(status)));

    const long code = transfer.response_code();
    if (code == http_ok)
        return transfer.answer;
    std::string message = transfer.answer.substr(0, transfer.answer.find('\n'));
    // A proxy's page may repeat the request in any encoding, so only ClickHouse's own words are shown.
    if (!message.starts_with("Code: ") || message.find("Basic") != std::string::npos)
        throw Error(
            fmt::format("{} answered {}, and not as ClickHouse does; check the URL, and any proxy there", url_, code));
    // The server names the user that it turns away.
    for (const std::string &secret : {password_, user_})
        for (std::size_t at = 0; !secret.empty() && (at = message.find(secret, at)) != std::string::npos; at += 3)
            message.replace(at, secret.size(), "***");
    throw Error(fmt::format("{} answered {}: {:.300}", url_, code, message));
}

} // namespace rocetop
