# From the repository's root: docker build -f deploy/docker/Dockerfile -t regulars:0.1.0 .
FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
# The final image has no zlib, so it is linked statically.
ENV LIBZ_SYS_STATIC=1
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --locked --profile dist --features vendored-openssl \
    && strip -o /regulars target/dist/regulars \
    && mkdir /empty

# This base has glibc, time zone data and CA certificates, but no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /regulars /usr/local/bin/regulars
# A new volume inherits the ownership of this directory.
COPY --from=build --chown=65532:65532 /empty /var/lib/regulars
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENV REGULARS_STATE_DIR=/var/lib/regulars/state \
    REGULARS_LISTEN=0.0.0.0:9464
VOLUME /var/lib/regulars
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/regulars"]
CMD ["run"]
