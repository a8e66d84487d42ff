# The image holds millrun and git, and no agent or toolchain: see docs/cluster.md.
FROM golang:1.27-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/millrun ./cmd/millrun

FROM debian:bookworm-slim
RUN apt-get update \
	&& apt-get install --yes --no-install-recommends ca-certificates git git-lfs openssh-client tini \
	&& rm -rf /var/lib/apt/lists/* \
	&& git lfs install --system --skip-repo \
	&& useradd --create-home --uid 1000 millrun
COPY --from=build /out/millrun /usr/local/bin/millrun
USER 1000:1000
WORKDIR /home/millrun
# tini reaps the processes that agents orphan. It signals millrun alone, which drains.
ENTRYPOINT ["tini", "--", "millrun"]
CMD ["worker"]
