# docker build --file Containerfile --tag uplevel .
ARG BUILDER=rust:1.95-bookworm
ARG BASE=debian:bookworm-slim

FROM ${BUILDER} AS build
COPY . /source
RUN cargo install --locked --profile dist --path /source --root /out

FROM ${BASE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/uplevel /usr/local/bin/
# Any user will do, as OpenShift demands: it writes only under /tmp and its --artifacts.
USER 65532
ENV HOME=/tmp
WORKDIR /tmp
ENTRYPOINT ["uplevel"]
