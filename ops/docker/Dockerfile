# Build this from the top of the repository: docker build -f ops/docker/Dockerfile -t shortring .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN GOARCH=$TARGETARCH GOFLAGS=-trimpath make build PGO=ops/packaging/cpu.pgo VERSION="$VERSION" \
    && ops/packaging/notices.sh "linux/$TARGETARCH" >bin/NOTICES.txt \
    && mkdir empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/shortring /usr/bin/
COPY --from=build /src/bin/NOTICES.txt /usr/share/shortring/
# A new volume gets its owner from the image's /data. Commands run in /, so /data is also their default data folder.
COPY --from=build --chown=65532:65532 /src/empty /data
COPY --from=build --chown=65532:65532 /src/empty /tmp
USER 65532:65532
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["shortring"]
CMD ["serve", "--no-init", "--listen=0.0.0.0:8080"]
