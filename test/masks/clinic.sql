-- A schema in several naming styles, for suggest_masks().
CREATE EXTENSION citext;
CREATE TYPE gender AS ENUM ('unknown', 'female', 'male', 'other');
CREATE TYPE order_state AS ENUM ('open', 'paid');
CREATE DOMAIN email_address AS varchar(120) CHECK (VALUE ~ '^[^@]+@[^@]+$');

CREATE TABLE countries (code char(2) PRIMARY KEY, name text NOT NULL UNIQUE);
CREATE TABLE users (
    id bigint PRIMARY KEY, email citext NOT NULL UNIQUE, username varchar(30) NOT NULL UNIQUE,
    encrypted_password text NOT NULL, reset_password_token text UNIQUE,
    reset_password_sent_at timestamptz, first_name text, last_name text,
    search_name text GENERATED ALWAYS AS (first_name || ' ' || last_name) STORED,
    name_length int GENERATED ALWAYS AS (length(last_name)) STORED,
    date_of_birth date, gender gender NOT NULL, phone_verified bool, email_status text,
    current_sign_in_ip inet, sign_in_count int, avatar bytea, settings jsonb NOT NULL, bio text,
    country char(2) REFERENCES countries, invited_by bigint REFERENCES users, ssn char(11) UNIQUE,
    tags text[] NOT NULL, created_at timestamptz NOT NULL);
CREATE TABLE sessions (id varchar(64) PRIMARY KEY, user_id bigint REFERENCES users, user_agent text);
CREATE TABLE subscribers (email email_address PRIMARY KEY, name text, unsubscribe_token uuid UNIQUE);
CREATE TABLE deliveries (sent_to email_address NOT NULL REFERENCES subscribers, day date,
                         channel text, outcome text CHECK (outcome IN ('sent', 'bounced')),
                         PRIMARY KEY (sent_to, day));
CREATE TABLE products (id int PRIMARY KEY, sku text UNIQUE, name text NOT NULL, description text,
                       price numeric(10, 2), search tsvector NOT NULL, attributes json);
CREATE TABLE orders (id int, shard text, user_id bigint REFERENCES users, state order_state,
                     shipping_name text, shipping_address_line1 text, shipping_city text,
                     shipping_zip varchar(10), card_last4 char(4), card_brand text, gift_wrap text,
                     PRIMARY KEY (id, shard)) PARTITION BY LIST (shard);
CREATE TABLE orders_a PARTITION OF orders FOR VALUES IN ('a');
CREATE TABLE order_items (order_id int, shard text, product_id int REFERENCES products, qty int,
                          PRIMARY KEY (order_id, shard, product_id),
                          FOREIGN KEY (order_id, shard) REFERENCES orders);
CREATE TABLE audit_log (id int PRIMARY KEY, "old values" jsonb) PARTITION BY RANGE (id);

CREATE TABLE "Patient" (
    "id" text PRIMARY KEY, "givenName" text NOT NULL, "familyName" text NOT NULL, "DOB" timestamptz,
    "homePhone" varchar(12), "clientIPAddress" text, "bloodType" text, "isPregnant" bool NOT NULL,
    "maritalStatus" text NOT NULL CHECK ("maritalStatus" IN ('single', 'married')),
    "doctorIDs" int[], "latitude" float8, "home" point NOT NULL, "Emergency Contact" text NOT NULL,
    "stripeCustomerId" text);
CREATE TABLE "Visit" ("id" text PRIMARY KEY, "patientId" text, "treatmentPlan" text,
                      "findings" text NOT NULL);

CREATE SCHEMA hr;
CREATE TABLE hr.emp_master (emp_no int PRIMARY KEY, fname varchar(20), lname varchar(20),
                            emailaddr varchar(24), tel_no bigint, phone_id int, tax_id bigint,
                            base_salary money NOT NULL, iban varchar(34), addr1 varchar(40),
                            dept_cd char(3), "select" text, "a*;
b" text);
CREATE TABLE hr.contractors (agency text, PRIMARY KEY (emp_no)) INHERITS (hr.emp_master);
