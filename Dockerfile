FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/ebbdb --root /usr/local

FROM debian:bookworm-slim
RUN useradd --system --uid 10001 ebbdb && install --directory --owner ebbdb --mode 700 /data
COPY --from=build /usr/local/bin/ebbdb /usr/local/bin/
USER 10001
VOLUME /data
WORKDIR /data
# It refuses to serve this address until it has a key, or is told to go without.
ENV EBBDB_LISTEN=0.0.0.0:8000
EXPOSE 8000
ENTRYPOINT ["ebbdb"]
CMD ["serve", "--data", "/data"]
